// The program's timers, and the thread that makes them expire on the virtual clock.
#pragma once

#include <array>
#include <csignal>

#include "next.hpp"

#pragma GCC visibility push(hidden)
namespace multiedge::virtual_time {

struct Timer {
  enum class Kind : std::uint8_t { unused, alarm, posix, file };

  Kind kind = Kind::unused;
  /// On the monotonic clock.
  Time due = never;
  Time interval{};

  // For an alarm or a POSIX timer.
  clockid_t clock = CLOCK_MONOTONIC;
  sigevent event{};
  /// For the thread that a notification runs on. Zero for the default.
  std::size_t stack_bytes = 0;
  /// Expiries since the last signal, which was still pending at each.
  int overruns = 0;

  // For a timerfd: where it was last seen, and the mark by which it is known.
  int file = -1;
  time_t mark = 0;
};

/// Holds the table's lock while it lives. Signal handlers set timers too, so it blocks all signals,
/// and its holder must not touch the program's memory.
class Timers {
 public:
  /// The first is the process's alarm.
  using Table = std::array<Timer, 1024>;

  Timers();
  ~Timers();
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;

  Timer& alarm() const;
  /// All that have ever been used.
  std::span<Timer> all() const;
  /// Null if the table is full.
  Timer* add(const Timer& timer) const;
  /// Null for a timer of the kernel's, or one that was deleted.
  Timer* find(timer_t id) const;

 private:
  sigset_t mask_{};
};

/// Must follow the setting of a timer, without the lock. False if no thread could be made for it.
bool call_keeper();

}  // namespace multiedge::virtual_time
#pragma GCC visibility pop
