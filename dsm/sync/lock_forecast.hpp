// Which locks a thread will want next, from those that it has had to wait for.
#pragma once

#include <algorithm>

#include "base/thread.hpp"
#include "base/tuning.hpp"

namespace edgedsm {

/// It follows a constant stride, or else the order of an earlier sweep over the same locks. It only
/// advises, and every call needs the lock table's mutex.
class LockForecast {
 public:
  explicit LockForecast(const Tuning& tuning)
      : most_ahead_(tuning.lock_ahead),
        least_period_(tuning.least_lock_period),
        log_(tuning.lock_log) {}

  /// The thread waits for the lock at `address`, whose `position` in the log this keeps up to date.
  /// Calls `ask` with each lock that it is now worth asking for.
  void on_wait(Thread::LockSweep& sweep, std::uintptr_t address, std::uint64_t& position,
               const auto& ask) {
    // A lock that comes round again quickly is contended, and asking early would only take it away.
    const bool contended = position != 0 && waits_ - position < least_period_;
    bool repeats = contended && sweep.repeats > 1;
    if (!contended) {
      log_[++waits_ % log_.size()] = address;
      repeats = follow_earlier_sweep(sweep, std::exchange(position, waits_), ask);
    }
    const std::uintptr_t stride = address - std::exchange(sweep.last, address);
    if (repeats || stride == 0 || stride != sweep.stride) {
      sweep.stride = stride;
      sweep.length = sweep.ahead = 0;
      return;
    }
    const std::size_t window = std::min(2 * sweep.length++, most_ahead_);
    sweep.ahead -= std::min<std::size_t>(sweep.ahead, 1);
    if (sweep.ahead > window / 2) return;
    while (sweep.ahead < window) ask(address + ++sweep.ahead * stride);
  }

  /// About how many locks ahead the thread asks.
  std::size_t window_of(const Thread::LockSweep& sweep) const {
    return std::min(std::max(2 * sweep.length, sweep.repeats), most_ahead_);
  }
  /// The next wait asks for the whole window again.
  static void forget_requests(Thread::LockSweep& sweep) { sweep.ahead = sweep.repeated_ahead = 0; }

 private:
  /// A sweep may skip this many waits of the earlier one, or other threads' may lie between.
  static constexpr std::uint64_t widest_skip = 16;

  bool follow_earlier_sweep(Thread::LockSweep& sweep, std::uint64_t earlier, const auto& ask) {
    const std::uint64_t period = waits_ - earlier;
    if (earlier == 0 || period >= log_.size()) return false;
    const bool follows = earlier - std::exchange(sweep.repeated, earlier) <= widest_skip;
    sweep.repeats = follows ? std::min(sweep.repeats + 1, most_ahead_) : sweep.repeats / 2;
    if (!follows || sweep.repeated_ahead < earlier) sweep.repeated_ahead = earlier;
    const std::uint64_t window = std::min<std::uint64_t>(sweep.repeats, period / 4);
    if (window < 2) return false;
    if (sweep.repeated_ahead - earlier > window / 2) return true;
    while (sweep.repeated_ahead < earlier + window) ask(log_[++sweep.repeated_ahead % log_.size()]);
    return true;
  }

  std::size_t most_ahead_;
  std::uint64_t least_period_;
  /// A ring of the locks that this node's threads have waited for.
  LazyArray<std::uintptr_t> log_;
  std::uint64_t waits_ = 0;
};

}  // namespace edgedsm
