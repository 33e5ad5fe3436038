// Frames in and out of one NIC. A link knows nothing of what they hold.
#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "multiedge/types.hpp"
#include "wire/format.hpp"

namespace multiedge {

/// Where a link is reached: a MAC or IPv4 address, and above it a UDP port.
using LinkAddress = std::uint64_t;

/// For tables with an entry for each node, and then one for `all_nodes`.
inline constexpr std::size_t max_destinations = max_nodes + 1;
constexpr std::size_t destination(NodeId to) { return to == all_nodes ? max_nodes : index(to); }

/// How runs reach a link, if it uses them at all.
enum class Runs : std::uint8_t {
  off,
  cut,    ///< as single frames
  whole,  ///< as one packet, or as a few that the NIC or the kernel has joined
};
/// These are the values of the `runs` setting, but for `auto`.
std::string_view name_of(Runs runs);
Runs runs_named(std::string_view name);

/// The most frames in flight on one link to one peer. More than a MiB or so would only queue, and
/// make a dead link slower to find. A node with several workers gets twice that, since they all
/// send for a while before any of them receives and acknowledges.
constexpr std::size_t widest_link_window(std::size_t frame_bytes, Runs runs, bool many_threads) {
  constexpr std::size_t half_a_jumbo_frame = 4500;
  const std::size_t frames = frame_bytes > half_a_jumbo_frame ? 128 : runs == Runs::off ? 256 : 512;
  return many_threads ? 2 * frames : frames;
}

/// The frames that each of `senders` may have in flight towards a ring of `capacity_frames`.
std::uint32_t link_window(std::size_t capacity_frames, std::size_t senders, std::size_t widest);

/// One of a link's receive queues. One thread at a time may use it, and no call blocks.
class Inlet {
 public:
  static constexpr std::size_t batch_frames = 32;
  /// The most that one `receive` returns: a batch of packets, each of them a run.
  static constexpr std::size_t most_received_frames = batch_frames * wire::max_run_frames;

  struct Received {
    std::span<const ConstBytes> frames;
    bool drained;          ///< no others were waiting
    bool trouble = false;  ///< the link's `check` is needed
    /// Whether they had the link's `run_overhead_bytes`, as all do that were sent in a run.
    bool had_run_headers = false;
    /// Packets that held several frames, and the frames in them. Each is told of only once.
    std::size_t runs = 0;
    std::size_t run_frames = 0;
  };

  virtual ~Inlet() = default;
  /// The oldest frames. They stay valid, and are returned again, until they are released.
  virtual Received receive() = 0;
  virtual void release(std::size_t frames) = 0;
  /// Takes nothing from the kernel, so whoever sleeps on the descriptors is still woken.
  virtual bool has_frames();
  /// One of them is readable while frames wait, or the link's `check` is needed.
  std::span<const int> descriptors() const { return descriptors_; }

 protected:
  std::vector<int> descriptors_;
};

/// A link is its own first receive queue. One thread at a time may send, and no call blocks.
class Link : public Inlet {
 public:
  struct Facts {
    std::string_view type;
    LinkAddress address = 0;
    std::size_t frame_bytes = 0;      ///< the most that a frame may hold
    std::size_t overhead_bytes = 0;   ///< the headers that the link puts in front
    std::size_t capacity_frames = 0;  ///< how many can wait to be received
    Runs runs = Runs::off;
    std::size_t run_overhead_bytes = 0;  ///< further headers, on each frame of a run
    std::size_t envelope_bytes = 0;      ///< the part of the overhead that takes room in a run
    /// How many runs can wait to be received, where that is a limit of its own.
    std::size_t capacity_runs = UINT32_MAX;
    wire::Checksum checksum = wire::Checksum::crc32c;
    bool can_multicast = false;
  };
  struct Frame {
    NodeId to;
    std::array<ConstBytes, 4> parts;

    std::size_t bytes() const {
      return parts[0].size() + parts[1].size() + parts[2].size() + parts[3].size();
    }
  };
  /// Why the first frame that was not sent was not.
  enum class Obstacle : std::uint8_t {
    none,         ///< nothing is known: offer it again
    buffer_full,  ///< earlier frames have yet to leave
    dropped,      ///< by a full queue, or by a device that will never take it
    refused,
    no_runs,  ///< the kernel, device or route takes only single frames
  };
  struct Sent {
    std::size_t frames;
    Obstacle obstacle;
  };

  const Facts& facts() const { return facts_; }
  /// The receive queues after the first.
  std::span<Inlet* const> more_inlets() const { return more_inlets_; }

  /// Gives the address of this rail's link on every node, in place of any given before.
  virtual void connect(std::span<const LinkAddress> nodes) = 0;
  /// If the link `can_multicast`: after `connect`, has it receive the frames for `group`, which is
  /// a MAC address, and send there those for `all_nodes`.
  virtual void join(LinkAddress /*group*/) {}
  /// Takes up to `batch_frames`.
  virtual Sent send(std::span<const Frame> frames) = 0;
  /// Sends all of a run, or none of it. Its frames are for one node and have one size, but for the
  /// last, which may be shorter. There are at least two, within the limits in `wire`.
  virtual Sent send_run(std::span<const Frame> /*frames*/) { return {0, Obstacle::no_runs}; }
  /// Clears a pending error and finds the interface again if it was replaced. Returns whether it is
  /// up. Any thread may call this.
  virtual bool check() = 0;
  virtual std::uint64_t kernel_drops() = 0;

 protected:
  /// For a link that wraps another: takes over its facts, descriptors and further queues.
  void stand_for(const Link& inner);

  Facts facts_;
  std::vector<Inlet*> more_inlets_;
};

inline std::size_t bytes_of_run(std::span<const Link::Frame> frames) {
  return (frames.size() - 1) * frames.front().bytes() + frames.back().bytes();
}

/// Copies `prefix` and the frame's parts to `to`, and returns their size.
std::size_t flatten(std::byte* to, ConstBytes prefix, const Link::Frame& frame);

/// The frames that an inlet has taken from the kernel, until they are released.
class ReceivedFrames {
 public:
  explicit ReceivedFrames(std::size_t most) : frames_(most) {}

  bool empty() const { return released_ == count_; }
  std::size_t size() const { return count_ - released_; }
  /// Adds the frames of a packet, which lie `frame_bytes` apart. Zero stands for a single frame.
  void add(ConstBytes packet, std::size_t frame_bytes);
  /// Also tells of the runs that have been added since the last call.
  Inlet::Received batch(bool drained);
  void release(std::size_t frames);

 private:
  std::vector<ConstBytes> frames_;
  std::size_t count_ = 0;
  std::size_t released_ = 0;
  std::size_t runs_ = 0;
  std::size_t run_frames_ = 0;
};

struct LinkOptions {
  std::string nic;
  std::size_t rx_ring_bytes = 0;
  /// How many peers may send at once. A ring is no larger than they can use.
  std::size_t senders = max_nodes;
  bool have_many_threads = false;
  std::size_t tx_ring_frames = 0;
  /// Copy each frame before the kernel sees it, into the transmit ring where there is one.
  bool copy_on_send = false;
  /// Unless zero: receive into private pages, with this byte of each frame at a page boundary.
  std::size_t page_aligned_byte = 0;
  Runs runs = Runs::off;
  /// Runs take this many UDP source ports in turn, by which NICs, bonds and routers spread them.
  std::size_t flows = 1;
  /// Receive queues. The kernel picks one for each run by its flow.
  std::size_t inlets = 1;
  /// As `open_raw_socket` takes it.
  std::string raw_helper;
};

/// `type` is a value of the `link-type` setting. Throws with the cause and the cure.
std::unique_ptr<Link> open_link(std::string_view type, const LinkOptions& options);

std::unique_ptr<Link> open_packet_link(const LinkOptions& options);
std::unique_ptr<Link> open_pcap_link(const LinkOptions& options);
std::unique_ptr<Link> open_udp_link(const LinkOptions& options);

}  // namespace multiedge
