// Keeps a spill apart from everything else that changes pages' homes.
#pragma once

#include <atomic>

#include "edgedsm/waiter.hpp"

namespace edgedsm {

/// A node that spills holds this lock of every node's. A node's own renewals, and its part in a
/// barrier that moves homes, share it among themselves.
class SpillLock {
 public:
  explicit SpillLock(Waiter& waiter) : waiter_(waiter) {}

  /// Waits for a spill that is under way. No new one begins meanwhile.
  void lock() {
    if ((state_.fetch_add(one_change) & spilling) != 0)
      waiter_.wait_until([this] { return (state_ & spilling) == 0; });
  }
  void unlock() { state_ -= one_change; }

  bool try_begin_spill() {
    unsigned free = 0;
    return state_.compare_exchange_strong(free, spilling);
  }
  void end_spill() {
    state_ &= ~spilling;
    waiter_.wake();
  }

 private:
  static constexpr unsigned spilling = 1;
  static constexpr unsigned one_change = 2;

  Waiter& waiter_;
  std::atomic<unsigned> state_{0};
};

}  // namespace edgedsm
