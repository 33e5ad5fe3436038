// The modelled network. A frame takes its time on the sender's link, is delayed, waits in the
// bounded queue of the receiver's switch port, and takes its time on that link too.
#pragma once

#include <optional>

#include "link/link.hpp"
#include "link/output_queue.hpp"
#include "virtual/board.hpp"

namespace multiedge::virtual_time {

/// Calls `visit` with the number of each node that a frame is for.
void for_each_receiver(const Plan& plan, std::size_t from, NodeId to, const auto& visit) {
  if (to != all_nodes) return visit(index(to));
  for (std::size_t node = 0; node < plan.nodes; ++node) {
    if (node != from) visit(node);
  }
}

/// One node's end of one link, and the switch port that leads to it. All calls but the constructor
/// need the board's lock.
class Wire {
 public:
  /// What a NIC and a switch would count.
  struct Counters {
    std::uint64_t tx_frames;
    std::uint64_t rx_frames;
    std::uint64_t tx_bytes;
    std::uint64_t rx_bytes;
    std::uint64_t switch_drops;
    std::uint64_t ring_drops;
  };
  /// Where a frame lies on the board.
  using Slot = std::uint32_t;
  struct Arrived {
    Slot slot;
    ConstBytes frame;
    bool came_in_run;
  };

  static std::size_t port_bytes(const Plan& plan);
  Wire(const Board& board, std::size_t node, std::size_t link);

  /// Whether the node's transmit queue can take a frame at `now`.
  bool has_room(Time now) const;
  /// Puts a frame on the link, at the time in `origin`. One of a run has further headers.
  void send(const Link::Frame& frame, bool is_in_run, Origin origin);
  /// The next frame that has arrived by `now`. Its bytes last until it is released.
  std::optional<Arrived> take(Time now);
  void release(Slot slot);
  const Counters& counters() const;

 private:
  struct Port;
  struct Passage;

  /// From the node to the switch, and from the switch to the node.
  OutputQueue uplink() const;
  OutputQueue downlink() const;
  bool is_lost(Time at);
  void accept(const Link::Frame& frame, bool is_in_run, Time at, Origin origin);
  void cross_switch(Time now);
  /// Tells the link's source when the next frame arrives.
  void announce();

  const Board& board_;
  const Plan& plan_;
  const std::size_t node_;
  const std::size_t link_;
  const std::size_t slots_;
  Port& port_;
  Passage* const passages_;
  /// A heap of the frames that have yet to reach the switch port, the earliest first.
  Slot* const coming_;
  std::byte* const frames_;
};

}  // namespace multiedge::virtual_time
