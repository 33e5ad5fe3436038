// What the layers remember about one thread.
#pragma once

#include <array>
#include <optional>

#include "edgedsm/pages.hpp"
#include "edgedsm/waiter.hpp"

namespace edgedsm {

/// It starts as a constant, so it can be thread-local.
struct Thread {
  /// Locks that the thread has had to wait for: at a constant stride, or as once before.
  struct LockSweep {
    std::uintptr_t last = 0;
    std::uintptr_t stride = 0;
    std::size_t length = 0;
    /// How many of the next ones have been asked for.
    std::size_t ahead = 0;
    /// The places in the node's log of the wait that it last repeated, and of the last lock that it
    /// has asked for on that evidence.
    std::uint64_t repeated = 0;
    std::uint64_t repeated_ahead = 0;
    std::size_t repeats = 0;
  };
  /// Flushes, and atomics that changed nothing, since the thread's last atomic that did.
  struct Spin {
    std::size_t turns = 0;
    Duration since{};
  };
  /// The last word of another node's on which an atomic of the thread's has changed nothing.
  struct RemoteSpin {
    std::uintptr_t word = 0;
    std::uint64_t value = 0;
    /// How many such atomics have followed each other at once, and their times.
    std::size_t turns = 0;
    Duration began_at{};
    Duration answered_at{};
    /// The thread has waited before until the word no longer had this value.
    std::optional<std::uint64_t> habit{};
  };
  /// A thread that unlocks very often looks at the links only after some of its unlocks.
  struct Glances {
    unsigned period = 0;
    unsigned unlocks_left = 0;
    Duration last{};
  };
  /// One instruction can need four pages: a string move whose operands both straddle a boundary.
  using RecentFaults = std::array<std::optional<Page>, 3>;

  /// -1 in a thread that is no worker.
  int worker = -1;
  /// The size of the `edsm_run` that it is part of; zero if it is in none.
  int team = 0;
  /// It is waiting, and will take chores meanwhile.
  bool is_idle = false;
  /// Where in its page the access lay that faulted last, and the instruction that made it.
  std::uint32_t fault_offset = 0;
  std::uintptr_t fault_instruction = 0;
  LockSweep lock_sweep{};
  Glances glances{};
  Spin spin{};
  RemoteSpin remote_spin{};
  RecentFaults recent_faults{};
};

}  // namespace edgedsm
