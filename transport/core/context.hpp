// What a node's connections share, and what is agreed for each.
#pragma once

#include <atomic>
#include <span>

#include "core/outbox.hpp"
#include "core/pool.hpp"
#include "core/scheduler.hpp"
#include "core/units.hpp"

namespace multiedge {

/// The same on every node of a job.
struct Tuning {
  std::size_t frame_bytes = 1500;  ///< the largest frame, from the start of its header
  std::size_t window_frames = wire::max_window_frames;
  bool strict = false;
  bool cut_at_pages = false;  ///< whether long writes travel as whole pages of the target
  /// Stretches the timers for hosts with more threads than cores, where answers are slow.
  int crowding = 1;
  Time peer_timeout = 8s;
  /// The least that a read borrows from a region that is served in place. A loan ends a round trip
  /// later than a copy, and in that time about this much could have been copied.
  std::size_t least_lent_bytes = 64 * 1024;
  /// Whether writes to all begin by multicast, and not down a tree.
  bool multicasts = false;
  /// What a link adds to each frame that counts towards the length of a run.
  std::size_t envelope_bytes = 0;
  /// Whether several threads may be receiving at once.
  bool has_many_receivers = false;

  /// An acknowledgement waits for this long a pause in the data, and at most the second time.
  Time ack_delay() const { return 1ms * crowding; }
  Time longest_ack_delay() const { return 8ms * crowding; }
  /// The time between two findings against a silent link.
  Time strike_interval() const { return 5ms * crowding; }
};

/// A link, as the core sees it.
struct Rail {
  Outbox outbox;
  /// Every frame that had arrived by this time has been handed to its connection.
  std::atomic<Time> drained_at{};
};

struct Context {
  Pool& pool;
  Tuning tuning;
  std::span<Rail> rails;
  std::atomic<const Scheduler*> scheduler;
};

struct Terms {
  NodeId self{};
  NodeId peer{};
  /// Each direction has a token, which differs from job to job, so stray frames are not taken.
  std::uint32_t token_out = 0;
  std::uint32_t token_in = 0;
  /// This node's share of the peer's receive rings, for each link.
  std::uint32_t link_window_frames = 1;
  /// A second secret, which a stranger who has guessed a token still lacks.
  std::uint32_t sequence_mask = 0;
  /// This node's share of the peer's slots for runs, for each link. Zero allows only single frames.
  std::uint32_t link_window_runs = 0;
  /// The token of the peer's multicast frames, and the number of its first part of a write to all.
  std::uint32_t multicast_token = 0;
  std::uint32_t first_part = 0;

  Sequence first_out() const { return Sequence::first(token_out ^ sequence_mask); }
  Sequence first_in() const { return Sequence::first(token_in ^ sequence_mask); }
};

}  // namespace multiedge
