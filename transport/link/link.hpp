// Frames in and out of one NIC. A link knows nothing of what they hold.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "multiedge/types.hpp"

namespace multiedge {

/// Where a link is reached: a MAC address, or an IPv4 address and a port.
using LinkAddress = std::uint64_t;

/// The most frames in flight on one link to one peer. More than a MiB or so would only queue, and
/// make a dead link slower to find.
constexpr std::size_t widest_link_window(std::size_t frame_bytes) {
  constexpr std::size_t half_a_jumbo_frame = 4500;
  return frame_bytes > half_a_jumbo_frame ? 128 : 256;
}

/// The frames that each of `senders` may have in flight towards a ring of `capacity_frames`.
std::uint32_t link_window(std::size_t capacity_frames, std::size_t senders,
                          std::size_t frame_bytes);

/// One thread at a time may send, and one at a time may receive. No call blocks.
class Link {
 public:
  static constexpr std::size_t batch_frames = 32;
  /// The most that one `receive` returns: a batch of packets, each a run of datagrams.
  static constexpr std::size_t most_received_frames = batch_frames * 64;

  struct Facts {
    std::string_view type;
    LinkAddress address = 0;
    std::size_t frame_bytes = 0;      ///< the most that a frame may hold
    std::size_t overhead_bytes = 0;   ///< the headers that the link puts in front
    std::size_t capacity_frames = 0;  ///< how many can wait to be received
    int descriptor = -1;              ///< readable while frames wait, or `check` is needed
  };
  struct Frame {
    NodeId to;
    std::array<ConstBytes, 3> parts;
  };
  /// Why the first frame that was not sent was not.
  enum class Obstacle : std::uint8_t {
    none,         ///< nothing is known: offer it again
    buffer_full,  ///< earlier frames have yet to leave
    dropped,      ///< by a full queue, or by a device that will never take it
    refused,
  };
  struct Sent {
    std::size_t frames;
    Obstacle obstacle;
  };
  struct Received {
    std::span<const ConstBytes> frames;
    bool drained;          ///< no others were waiting
    bool trouble = false;  ///< `check` is needed
  };

  virtual ~Link() = default;
  const Facts& facts() const { return facts_; }

  /// Gives the address of this rail's link on every node, in place of any given before.
  virtual void connect(std::span<const LinkAddress> nodes) = 0;
  /// Takes up to `batch_frames`.
  virtual Sent send(std::span<const Frame> frames) = 0;
  /// The oldest frames. They stay valid, and are returned again, until they are released.
  virtual Received receive() = 0;
  virtual void release(std::size_t frames) = 0;
  /// Takes nothing from the kernel, so whoever sleeps on the descriptor is still woken.
  virtual bool has_frames();
  /// Clears a pending error and finds the interface again if it was replaced. Returns whether it is
  /// up. Any thread may call this.
  virtual bool check() = 0;
  virtual std::uint64_t kernel_drops() = 0;

 protected:
  Facts facts_;
};

/// Copies `prefix` and the frame's parts to `to`, and returns their size.
std::size_t flatten(std::byte* to, ConstBytes prefix, const Link::Frame& frame);

struct LinkOptions {
  std::string nic;
  std::size_t rx_ring_bytes = 0;
  /// How many peers may send at once. A ring is no larger than they can use.
  std::size_t senders = max_nodes;
  std::size_t tx_ring_frames = 0;
  /// Copy each frame before the kernel sees it, into the transmit ring where there is one.
  bool copy_on_send = false;
  /// Unless zero: receive into private pages, with this byte of each frame at a page boundary.
  std::size_t page_aligned_byte = 0;
  bool udp_offload = false;
  /// As `open_raw_socket` takes it.
  std::string raw_helper;
};

/// `type` is a value of the `link-type` setting. Throws with the cause and the cure.
std::unique_ptr<Link> open_link(std::string_view type, const LinkOptions& options);

std::unique_ptr<Link> open_packet_link(const LinkOptions& options);
std::unique_ptr<Link> open_pcap_link(const LinkOptions& options);
std::unique_ptr<Link> open_udp_link(const LinkOptions& options);

}  // namespace multiedge
