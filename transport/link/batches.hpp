// Batches of frames through a socket's ordinary buffers, in one system call each.
#pragma once

#include <sys/socket.h>

#include "link/link.hpp"
#include "link/system.hpp"

namespace multiedge {

Link::Obstacle obstacle_of(int error);
/// Asks for a buffer (`SO_RCVBUF` or `SO_SNDBUF`) of `bytes`, and returns the size granted.
std::size_t grow_buffer(int socket, int option, std::size_t bytes);
/// How many frames of that size are sure to fit a socket buffer, which is charged for more.
std::size_t frames_in_buffer(std::size_t buffer_bytes, std::size_t frame_bytes);

/// Room for one option of a message.
struct alignas(cmsghdr) MessageOption {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes;
};

/// Packets whose bytes the kernel gathers from where they lie.
class SendBatch {
 public:
  /// Starts a packet. `address` may be empty on a bound packet socket.
  void begin(ConstBytes address);
  void add(ConstBytes part);
  void add(const Link::Frame& frame) {
    for (const ConstBytes part : frame.parts) add(part);
  }
  /// Has a UDP socket cut the current packet into datagrams of that size.
  void cut_into(std::size_t datagram_bytes);
  /// What it returns counts packets.
  Link::Sent send(int socket);

 private:
  /// The kernel takes as long to start on a part as we take to copy this many bytes, so shorter
  /// parts are put side by side.
  static constexpr std::size_t short_part_bytes = 256;
  static constexpr std::size_t most_parts = 5 * wire::max_run_frames;

  std::array<mmsghdr, Link::batch_frames> messages_{};
  std::size_t count_ = 0;
  std::array<iovec, most_parts> parts_{};
  std::size_t part_count_ = 0;
  std::array<std::byte, most_parts * short_part_bytes> short_parts_;
  std::size_t short_bytes_ = 0;
  MessageOption option_{};
};

/// What `Link::send_run` returns, once the kernel has been offered the run as one packet.
Link::Sent as_run(Link::Sent packets, std::size_t frames);

/// Receives into private pages. A UDP socket with receive offload hands over runs.
class ReceiveBatch {
 public:
  struct Layout {
    /// The first bytes of each packet are the link's own, and left out of the frame.
    std::size_t prefix_bytes = 0;
    std::size_t page_aligned_byte = 0;
    bool takes_runs = false;
  };

  explicit ReceiveBatch(Layout layout);
  Inlet::Received receive(int socket);
  void release(std::size_t frames) { frames_.release(frames); }

 private:
  void offer_buffer(std::size_t message);

  const Layout layout_;
  const std::size_t slot_bytes_;
  Mapping pages_;
  std::array<mmsghdr, Link::batch_frames> messages_{};
  std::array<MessageOption, Link::batch_frames> options_{};
  std::array<iovec, Link::batch_frames> buffers_{};
  ReceivedFrames frames_{Link::most_received_frames};
};

}  // namespace multiedge
