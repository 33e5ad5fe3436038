// What the program sees when a timer expires: a readable descriptor, a signal or a new thread.
#pragma once

#include "timer_keeper.hpp"

#pragma GCC visibility push(hidden)
namespace multiedge::virtual_time {

/// What is left to do for an expiry once the table's lock is free.
struct Notice {
  sigevent event;
  std::size_t stack_bytes;
};

/// The timer has expired `count` times. The caller holds the table's lock.
std::optional<Notice> expire(Timer& timer, std::uint64_t count);
void notify(ThreadClock& clock, const Notice& notice);
/// Holds time back until each thread that the kernel has woken has rejoined it, or sleeps again.
void await_woken_threads();

/// A sleep of the program's. False if a timer's signal has cut it short, and has been handled.
bool sleeps_through(ThreadClock& clock, Time deadline);

// The kernel's timer behind a timerfd is never started. Its interval holds a mark, by which the
// timer is known under any descriptor and is not mistaken for a later one with the same number.

/// Nothing if the descriptor is no timerfd, and then `errno` says why.
std::optional<time_t> mark_of(int file);
/// Nothing if /proc does not say.
std::optional<clockid_t> clock_of(int file);
/// Whether the kernel lets a process make a timerfd readable.
bool can_add_ticks(int file);

void sleep_on_host(Time time);

}  // namespace multiedge::virtual_time
#pragma GCC visibility pop
