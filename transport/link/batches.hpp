// Batches of frames through a socket's ordinary buffers, in one system call each.
#pragma once

#include <sys/socket.h>

#include "link/link.hpp"
#include "link/system.hpp"

namespace multiedge {

Link::Obstacle obstacle_of(int error);
/// `sendmmsg`, without waiting. Sanitizers' wrappers look at the frames after the kernel has sent
/// them, when another thread may have had the acknowledgement and freed them; this one does not.
int send_messages(int socket, mmsghdr* messages, unsigned count);
/// Asks for a buffer (`SO_RCVBUF` or `SO_SNDBUF`) of `bytes`, and returns the size granted.
std::size_t grow_buffer(int socket, int option, std::size_t bytes);
/// How many frames of that size are sure to fit a socket buffer, which is charged for more.
std::size_t frames_in_buffer(std::size_t buffer_bytes, std::size_t frame_bytes);

/// Gathers each frame from where its parts lie.
class SendBatch {
 public:
  /// `address` may be empty on a bound packet socket, and `prefix` on any other.
  void add(ConstBytes address, ConstBytes prefix, const Link::Frame& frame);
  Link::Sent send(int socket);

 private:
  std::array<mmsghdr, Link::batch_frames> messages_{};
  std::array<std::array<iovec, 4>, Link::batch_frames> parts_{};
  std::size_t count_ = 0;
};

/// Receives into private pages.
class ReceiveBatch {
 public:
  /// The first `prefix_bytes` of each datagram are the link's own, and left out of the frame.
  ReceiveBatch(std::size_t prefix_bytes, std::size_t page_aligned_byte);
  Link::Received receive(int socket);
  void release(std::size_t frames) { waiting_ = waiting_.subspan(frames); }

 private:
  Mapping pages_;
  std::size_t prefix_bytes_;
  std::array<mmsghdr, Link::batch_frames> messages_{};
  std::array<iovec, Link::batch_frames> buffers_{};
  std::array<ConstBytes, Link::batch_frames> frames_{};
  std::span<const ConstBytes> waiting_;
};

}  // namespace multiedge
