// The cluster that a run in virtual time stands for.
#pragma once

#include <algorithm>
#include <array>

#include "multiedge/types.hpp"
#include "virtual/machine.hpp"

namespace multiedge::virtual_time {

/// The launcher fills it in. It is plain data, since the nodes read it from the board.
struct Plan {
  /// A link carries nothing between two times, which count from the job's start.
  struct Cut {
    std::size_t link = 0;
    Time from{};
    Time to{};
  };
  static constexpr std::size_t max_cuts = 256;

  std::size_t nodes = 1;
  std::size_t cores = 1;
  double cpu_speed = 1;
  /// The most CPU time by which a computing thread may get ahead of the rest of the job.
  Time lead{};
  /// By this much a thread may take a step before an earlier one. Only one node alone has any.
  Time slack{};
  Machine machine;

  std::size_t links = 0;
  /// Zero for a link with no limit.
  std::array<std::uint64_t, max_links> bits_per_second{};
  std::size_t frame_bytes = 0;
  /// How many frames can wait to be received on each link.
  std::size_t ring_frames = 0;
  /// Back to back, with no switch.
  bool direct = false;
  /// One way, with the machine's own latency.
  Time delay{};
  /// How much of its idle time a link can make up for, as the lab's shaper does.
  Time burst{};
  std::size_t switch_buffer_bytes = 0;
  std::size_t host_buffer_bytes = 0;
  double loss = 0;
  std::uint64_t seed = 0;
  std::size_t cut_count = 0;
  std::array<Cut, max_cuts> cuts{};

  /// The descriptor of the `EpochBook`, or -1 for none.
  int epoch_book = -1;

  /// What the monotonic clock reads when the job starts, and the calendar's lead on it.
  Time start{};
  Time calendar_offset{};
  /// Whether the host has a core for each node, so that a thread may spin for its turn.
  bool host_has_room = false;

  /// The least time in which one node can affect another.
  Time lookahead() const {
    const Time single = machine.to_send(0, true);
    return (machine.has_runs ? std::min(single, machine.to_send_run(2, 0)) : single) + delay;
  }
};

}  // namespace multiedge::virtual_time
