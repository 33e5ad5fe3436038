// UDP segmentation and receive offload: a run of frames crosses the kernel's stack as one packet.
// On the wire each frame is still a datagram of its own.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include "link/link.hpp"
#include "link/system.hpp"

namespace multiedge {

/// Room for one option of a message.
struct alignas(cmsghdr) MessageOption {
  std::array<char, CMSG_SPACE(sizeof(int))> bytes;
};

class SegmentedSender {
 public:
  /// `nodes` has every node's address.
  Link::Sent send(int socket, std::span<const Link::Frame> frames, std::span<sockaddr_in> nodes);

 private:
  /// How many frames at the front may go as one packet.
  std::size_t run_length(std::span<const Link::Frame> frames) const;

  std::array<mmsghdr, Link::batch_frames> messages_{};
  std::array<MessageOption, Link::batch_frames> options_{};
  std::array<std::size_t, Link::batch_frames> run_lengths_{};
  std::array<iovec, 3 * Link::batch_frames> parts_{};
  bool refused_ = false;
};

class CoalescedReceiver {
 public:
  explicit CoalescedReceiver(int socket);
  Link::Received receive();
  void release(std::size_t frames) { waiting_ = waiting_.subspan(frames); }

 private:
  void offer_buffer(std::size_t message);

  int socket_;
  Mapping pages_;
  std::array<mmsghdr, Link::batch_frames> messages_{};
  std::array<MessageOption, Link::batch_frames> options_{};
  std::array<iovec, Link::batch_frames> buffers_{};
  std::vector<ConstBytes> frames_;
  std::span<const ConstBytes> waiting_;
};

}  // namespace multiedge
