// Measures one thread's CPU time in laps, most of them without a system call.
#pragma once

#include <algorithm>
#include <ctime>
#include <utility>

#include "core/units.hpp"

namespace multiedge::virtual_time {

/// The C library's own definition, past all wrappers. It is not safe in a signal handler.
void* find_in_c_library(const char* name);

/// A clock as the kernel keeps it, past all wrappers.
Time host_clock(clockid_t clock);

/// A short lap is timed by the monotonic clock. Only in a long one can the host have run something
/// else, and then the thread's CPU clock, which is dear to read, says for how long.
class Stopwatch {
 public:
  Stopwatch() { align(); }

  /// The CPU time since the last `lap` or `skip`.
  Time lap() {
    const Time began = std::exchange(last_, host_clock(CLOCK_MONOTONIC));
    const Time span = last_ - began;
    if (span < longest_unchecked) return span;
    const Time lost_before = lost_;
    const Time ended = last_;
    const Time lost = ended - align() - lost_before;
    return span - std::clamp(lost, Time(), span);
  }
  /// Forgets the time since the last `lap`.
  void skip(bool slept) {
    const Time now = host_clock(CLOCK_MONOTONIC);
    const bool checked = slept || now - last_ >= longest_unchecked;
    last_ = now;
    if (checked) align();
  }
  /// When that was, on the host's monotonic clock.
  Time last() const { return last_; }

 private:
  /// About the least that it takes the host to switch to another thread and back.
  static constexpr Time longest_unchecked = 12us;

  /// Returns the CPU clock.
  Time align() {
    const Time before = last_;
    const Time cpu = host_clock(CLOCK_THREAD_CPUTIME_ID);
    last_ = host_clock(CLOCK_MONOTONIC);
    // The kernel often switches threads as that call returns, and the gap is no part of a lap.
    const Time gap = last_ - before < longest_unchecked ? Time() : last_ - before;
    lost_ = before + gap - cpu;
    return cpu;
  }

  Time last_ = host_clock(CLOCK_MONOTONIC);
  /// The monotonic clock's lead on the CPU clock, which grows while the thread does not run.
  Time lost_{};
};

}  // namespace multiedge::virtual_time
