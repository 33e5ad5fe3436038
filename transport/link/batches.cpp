#include "link/batches.hpp"

#include <netinet/udp.h>
#include <sys/syscall.h>

#include <algorithm>

#include "link/causality.hpp"
#include "wire/format.hpp"

namespace multiedge {
namespace {

/// A page for what lies before the aligned byte, and three for the rest.
constexpr std::size_t staging_slot_bytes = 4 * page_bytes;
/// Any packet fits. Not a power of two, so that short frames spread over the cache's sets.
constexpr std::size_t run_slot_bytes = 65536 + 256;

/// Zero for a packet of one datagram.
std::size_t datagram_bytes_of(const msghdr& message) {
  int bytes = 0;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_level == SOL_UDP && header->cmsg_type == UDP_GRO) {
    std::memcpy(&bytes, CMSG_DATA(header), sizeof bytes);
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

Link::Obstacle obstacle_of(int error) {
  if (error == EAGAIN || error == EINTR) return Link::Obstacle::buffer_full;
  return error == ENOBUFS || error == ENOMEM ? Link::Obstacle::dropped : Link::Obstacle::refused;
}

Link::Sent as_run(Link::Sent packets, std::size_t frames) {
  // EINVAL: the kernel knows no such runs, the route's MTU is less than a frame, or the socket
  // sends no checksums. EIO: the device sums no checksums, or the route is through IPsec.
  if (packets.obstacle == Link::Obstacle::refused && (errno == EINVAL || errno == EIO)) {
    return {0, Link::Obstacle::no_runs};
  }
  return {packets.frames * frames, packets.obstacle};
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

void SendBatch::begin(ConstBytes address) {
  // The kernel only reads through this pointer, and through those to the parts.
  messages_[count_++].msg_hdr = {.msg_name = const_cast<std::byte*>(address.data()),
                                 .msg_namelen = static_cast<socklen_t>(address.size()),
                                 .msg_iov = &parts_[part_count_]};
}

void SendBatch::add(ConstBytes part) {
  if (part.empty()) return;
  auto* start = const_cast<std::byte*>(part.data());
  if (part.size() <= short_part_bytes) {
    start = &short_parts_[std::exchange(short_bytes_, short_bytes_ + part.size())];
    wire::put(start, part);
  }
  msghdr& message = messages_[count_ - 1].msg_hdr;
  if (message.msg_iovlen != 0) {
    iovec& last = parts_[part_count_ - 1];
    if (static_cast<std::byte*>(last.iov_base) + last.iov_len == start) {
      last.iov_len += part.size();
      return;
    }
  }
  parts_[part_count_++] = {start, part.size()};
  ++message.msg_iovlen;
}

void SendBatch::cut_into(std::size_t datagram_bytes) {
  const auto bytes = static_cast<std::uint16_t>(datagram_bytes);
  msghdr& message = messages_[count_ - 1].msg_hdr;
  message.msg_control = &option_;
  message.msg_controllen = CMSG_SPACE(sizeof bytes);
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof bytes), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
  std::memcpy(CMSG_DATA(header), &bytes, sizeof bytes);
}

Link::Sent SendBatch::send(int socket) {
  const msghdr& first = messages_[0].msg_hdr;
  // Sanitizers' wrappers would look at the frames after the kernel has sent them, when another
  // thread may have had the acknowledgement and freed them. So these are bare system calls.
  before_frames_leave();
  long sent = 0;
  if (part_count_ == 1 && first.msg_control == nullptr) {
    // It spares the kernel reading a message's description, which shows in a small frame's latency.
    sent = std::min(syscall(SYS_sendto, socket, parts_[0].iov_base, parts_[0].iov_len, MSG_DONTWAIT,
                            first.msg_name, first.msg_namelen),
                    1L);
  } else {
    sent = syscall(SYS_sendmmsg, socket, messages_.data(), count_, MSG_DONTWAIT);
  }
  count_ = part_count_ = short_bytes_ = 0;
  if (sent < 0) return {0, obstacle_of(errno)};
  return {static_cast<std::size_t>(sent), Link::Obstacle::none};
}

ReceiveBatch::ReceiveBatch(Layout layout)
    : layout_(layout),
      slot_bytes_(layout.takes_runs ? run_slot_bytes : staging_slot_bytes),
      pages_(Link::batch_frames * slot_bytes_, "cannot map receive buffers") {
  for (std::size_t message = 0; message < Link::batch_frames; ++message) offer_buffer(message);
}

void ReceiveBatch::offer_buffer(std::size_t message) {
  std::byte* slot = pages_.data() + message * slot_bytes_;
  buffers_[message] = {slot, slot_bytes_};
  if (!layout_.takes_runs) {
    buffers_[message] = {slot + page_bytes - layout_.page_aligned_byte - layout_.prefix_bytes,
                         layout_.prefix_bytes + wire::max_frame_bytes};
  }
  messages_[message].msg_hdr = {.msg_iov = &buffers_[message],
                                .msg_iovlen = 1,
                                .msg_control = &options_[message],
                                .msg_controllen = sizeof(MessageOption)};
}

Inlet::Received ReceiveBatch::receive(int socket) {
  if (!frames_.empty()) return frames_.batch(false);
  const int result = recvmmsg(socket, messages_.data(), Link::batch_frames, MSG_DONTWAIT, nullptr);
  if (result < 0) return {{}, errno == EAGAIN, errno != EAGAIN};
  const auto packets = static_cast<std::size_t>(result);
  for (std::size_t i = 0; i < packets; ++i) {
    const ConstBytes packet(static_cast<std::byte*>(buffers_[i].iov_base), messages_[i].msg_len);
    frames_.add(packet.subspan(std::min(layout_.prefix_bytes, packet.size())),
                datagram_bytes_of(messages_[i].msg_hdr));
    offer_buffer(i);
  }
  return frames_.batch(packets < Link::batch_frames);
}

}  // namespace multiedge
