#include "link/batches.hpp"

#include <sys/syscall.h>

#include <algorithm>

#include "wire/format.hpp"

namespace multiedge {
namespace {

/// A page for what lies before the aligned byte, and three for the rest.
constexpr std::size_t staging_slot_bytes = 4 * page_bytes;

}  // namespace

Link::Obstacle obstacle_of(int error) {
  if (error == EAGAIN || error == EINTR) return Link::Obstacle::buffer_full;
  return error == ENOBUFS || error == ENOMEM ? Link::Obstacle::dropped : Link::Obstacle::refused;
}

int send_messages(int socket, mmsghdr* messages, unsigned count) {
  return static_cast<int>(syscall(SYS_sendmmsg, socket, messages, count, MSG_DONTWAIT));
}

std::size_t grow_buffer(int socket, int option, std::size_t bytes) {
  // The kernel doubles the figure. Only a privileged process may pass the system's limit.
  int size = static_cast<int>(bytes / 2);
  const int forced = option == SO_RCVBUF ? SO_RCVBUFFORCE : SO_SNDBUFFORCE;
  if (setsockopt(socket, SOL_SOCKET, forced, &size, sizeof size) != 0) {
    setsockopt(socket, SOL_SOCKET, option, &size, sizeof size);
  }
  socklen_t length = sizeof size;
  checked(getsockopt(socket, SOL_SOCKET, option, &size, &length), "cannot size a socket's buffer");
  return static_cast<std::size_t>(size);
}

std::size_t frames_in_buffer(std::size_t buffer_bytes, std::size_t frame_bytes) {
  constexpr std::size_t bookkeeping_bytes = 512;
  return buffer_bytes / (std::bit_ceil(frame_bytes + bookkeeping_bytes) + bookkeeping_bytes);
}

void SendBatch::add(ConstBytes address, ConstBytes prefix, const Link::Frame& frame) {
  // The kernel only reads through these pointers.
  const auto unconst = [](ConstBytes bytes) { return const_cast<std::byte*>(bytes.data()); };
  auto& parts = parts_[count_];
  std::size_t used = 0;
  for (const ConstBytes part : {prefix, frame.parts[0], frame.parts[1], frame.parts[2]}) {
    if (!part.empty()) parts[used++] = {unconst(part), part.size()};
  }
  messages_[count_++].msg_hdr = {.msg_name = unconst(address),
                                 .msg_namelen = static_cast<socklen_t>(address.size()),
                                 .msg_iov = parts.data(),
                                 .msg_iovlen = used};
}

Link::Sent SendBatch::send(int socket) {
  const auto count = static_cast<unsigned>(std::exchange(count_, 0));
  const int sent = send_messages(socket, messages_.data(), count);
  if (sent < 0) return {0, obstacle_of(errno)};
  return {static_cast<std::size_t>(sent), Link::Obstacle::none};
}

ReceiveBatch::ReceiveBatch(std::size_t prefix_bytes, std::size_t page_aligned_byte)
    : pages_(Link::batch_frames * staging_slot_bytes, "cannot map receive buffers"),
      prefix_bytes_(prefix_bytes) {
  for (std::size_t i = 0; i < Link::batch_frames; ++i) {
    std::byte* frame = pages_.data() + i * staging_slot_bytes + page_bytes - page_aligned_byte;
    buffers_[i] = {frame - prefix_bytes, prefix_bytes + wire::max_frame_bytes};
    messages_[i].msg_hdr = {.msg_iov = &buffers_[i], .msg_iovlen = 1};
  }
}

Link::Received ReceiveBatch::receive(int socket) {
  if (!waiting_.empty()) return {waiting_, false};
  const int result = recvmmsg(socket, messages_.data(), Link::batch_frames, MSG_DONTWAIT, nullptr);
  if (result < 0) return {{}, errno == EAGAIN, errno != EAGAIN};
  const auto count = static_cast<std::size_t>(result);
  for (std::size_t i = 0; i < count; ++i) {
    const ConstBytes datagram(static_cast<std::byte*>(buffers_[i].iov_base), messages_[i].msg_len);
    frames_[i] = datagram.subspan(std::min(prefix_bytes_, datagram.size()));
  }
  waiting_ = std::span(frames_).first(count);
  return {waiting_, count < Link::batch_frames};
}

}  // namespace multiedge
