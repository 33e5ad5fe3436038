// The seam that hides threads: waiting, waking, mutexes and the time.
#pragma once

#include <array>
#include <mutex>
#include <optional>

#include "base/fabric.hpp"

namespace edgedsm {

/// What the layers remember about one thread. It starts as a constant, so it can be thread-local.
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
  /// One instruction can need four pages: a string move whose operands both straddle a boundary.
  using RecentFaults = std::array<std::optional<Page>, 3>;

  /// -1 in a thread that is no worker.
  int worker = -1;
  /// The size of the `edsm_run` that it is part of; zero if it is in none.
  int team = 0;
  LockSweep lock_sweep{};
  Spin spin{};
  RecentFaults recent_faults{};
};

/// A thread that holds a mutex, or is in a callback, must not wait.
class Waiter {
 public:
  virtual ~Waiter() = default;

  virtual Thread& this_thread() = 0;
  /// Since an arbitrary instant.
  virtual Duration now() = 0;

  /// Sends what has been issued, and waits. `done` is asked again after each callback, each
  /// completed operation and each `wake`.
  virtual void wait_until(multiedge::Predicate done) = 0;
  /// The same, for something that only another worker can bring about. A report of a deadlock says
  /// "waits for `what` `object`".
  virtual void block(std::string_view what, std::uintptr_t object, multiedge::Predicate done) = 0;
  virtual multiedge::Status wait(Handle handle) = 0;
  virtual void wake() = 0;

  virtual void lock(std::mutex& mutex) = 0;
  virtual void unlock(std::mutex& mutex) = 0;
};

/// A mutex at which the simulator can switch threads.
class Mutex {
 public:
  explicit Mutex(Waiter& waiter) : waiter_(waiter) {}

  void lock() { waiter_.lock(native_); }
  void unlock() { waiter_.unlock(native_); }
  /// For code that runs on real threads only, such as a protocol's library.
  std::mutex& native() { return native_; }

 private:
  Waiter& waiter_;
  std::mutex native_;
};

}  // namespace edgedsm
