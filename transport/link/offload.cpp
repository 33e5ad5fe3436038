#include "link/offload.hpp"

#include <netinet/udp.h>

#include <algorithm>
#include <cstring>

#include "link/batches.hpp"

namespace multiedge {
namespace {

/// With its headers, a packet stays under the 64 KiB that devices take whole.
constexpr std::size_t most_packet_bytes = 65000;
/// Any packet fits. Not a power of two, so that short frames spread over the cache's sets.
constexpr std::size_t buffer_bytes = 65536 + 256;

std::size_t size_of(const Link::Frame& frame) {
  return frame.parts[0].size() + frame.parts[1].size() + frame.parts[2].size();
}

void ask_for_segments(msghdr& message, MessageOption& option, std::size_t segment_bytes) {
  const auto bytes = static_cast<std::uint16_t>(segment_bytes);
  message.msg_control = &option;
  message.msg_controllen = CMSG_SPACE(sizeof bytes);
  cmsghdr* header = CMSG_FIRSTHDR(&message);
  *header = {.cmsg_len = CMSG_LEN(sizeof bytes), .cmsg_level = SOL_UDP, .cmsg_type = UDP_SEGMENT};
  std::memcpy(CMSG_DATA(header), &bytes, sizeof bytes);
}

/// Zero for a packet of one datagram.
std::size_t segment_bytes_of(const msghdr& message) {
  int bytes = 0;
  const cmsghdr* header = CMSG_FIRSTHDR(&message);
  if (header != nullptr && header->cmsg_level == SOL_UDP && header->cmsg_type == UDP_GRO) {
    std::memcpy(&bytes, CMSG_DATA(header), sizeof bytes);
  }
  return static_cast<std::size_t>(bytes);
}

}  // namespace

std::size_t SegmentedSender::run_length(std::span<const Link::Frame> frames) const {
  // All of a run go to one node and have one size, but for the last, which may be shorter.
  const std::size_t segment = size_of(frames.front());
  const std::size_t most = refused_ ? 1 : std::min(frames.size(), most_packet_bytes / segment);
  std::size_t count = 1;
  while (count < most && frames[count].to == frames.front().to &&
         size_of(frames[count - 1]) == segment && size_of(frames[count]) <= segment) {
    ++count;
  }
  return count;
}

Link::Sent SegmentedSender::send(int socket, std::span<const Link::Frame> frames,
                                 std::span<sockaddr_in> nodes) {
  unsigned runs = 0;
  for (iovec* next = parts_.data(); !frames.empty();
       frames = frames.subspan(run_lengths_[runs++])) {
    run_lengths_[runs] = run_length(frames);
    iovec* const first = next;
    for (const Link::Frame& frame : frames.first(run_lengths_[runs])) {
      for (const ConstBytes part : frame.parts) {
        // The kernel only reads through this pointer.
        if (!part.empty()) *next++ = {const_cast<std::byte*>(part.data()), part.size()};
      }
    }
    msghdr& message = messages_[runs].msg_hdr;
    message = {.msg_name = &nodes[index(frames.front().to)],
               .msg_namelen = sizeof(sockaddr_in),
               .msg_iov = first,
               .msg_iovlen = static_cast<std::size_t>(next - first)};
    if (run_lengths_[runs] > 1) ask_for_segments(message, options_[runs], size_of(frames.front()));
  }

  const int sent = send_messages(socket, messages_.data(), runs);
  // EIO: the device sums no checksums, or the route is through IPsec. EINVAL: the route's MTU is
  // less than a segment, or the socket sends no checksums.
  if (sent < 0 && (errno == EIO || errno == EINVAL) && run_lengths_[0] > 1) {
    constexpr std::string_view notice =
        "edgedsm: a device or route refuses UDP segmentation, so datagrams go one by one\n";
    refused_ = true;
    [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, notice.data(), notice.size());
    return {0, Link::Obstacle::buffer_full};
  }
  if (sent < 0) return {0, obstacle_of(errno)};
  std::size_t count = 0;
  for (int run = 0; run < sent; ++run) count += run_lengths_[run];
  return {count, Link::Obstacle::none};
}

CoalescedReceiver::CoalescedReceiver(int socket)
    : socket_(socket),
      pages_(Link::batch_frames * buffer_bytes, "cannot map receive buffers"),
      frames_(Link::most_received_frames) {
  const int on = 1;
  checked(setsockopt(socket, SOL_UDP, UDP_GRO, &on, sizeof on),
          "this kernel has no UDP receive offload: give --udp-offload=off");
  for (std::size_t message = 0; message < Link::batch_frames; ++message) offer_buffer(message);
}

void CoalescedReceiver::offer_buffer(std::size_t message) {
  buffers_[message] = {pages_.data() + message * buffer_bytes, buffer_bytes};
  messages_[message].msg_hdr = {.msg_iov = &buffers_[message],
                                .msg_iovlen = 1,
                                .msg_control = &options_[message],
                                .msg_controllen = sizeof(MessageOption)};
}

Link::Received CoalescedReceiver::receive() {
  if (!waiting_.empty()) return {waiting_, false};
  const int result = recvmmsg(socket_, messages_.data(), Link::batch_frames, MSG_DONTWAIT, nullptr);
  if (result < 0) return {{}, errno == EAGAIN, errno != EAGAIN};
  const auto packets = static_cast<std::size_t>(result);
  std::size_t count = 0;
  for (std::size_t packet = 0; packet < packets; ++packet) {
    ConstBytes rest(static_cast<std::byte*>(buffers_[packet].iov_base), messages_[packet].msg_len);
    const std::size_t segment = segment_bytes_of(messages_[packet].msg_hdr);
    // Only a stranger's packets can hold more frames than there is room for.
    while (!rest.empty() && count < frames_.size()) {
      frames_[count] = rest.first(segment != 0 ? std::min(segment, rest.size()) : rest.size());
      rest = rest.subspan(frames_[count++].size());
    }
    offer_buffer(packet);
  }
  waiting_ = std::span(frames_).first(count);
  return {waiting_, packets < Link::batch_frames};
}

}  // namespace multiedge
