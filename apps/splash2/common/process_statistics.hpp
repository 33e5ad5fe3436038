// Each worker's time by phase, and the `PROCESS STATISTICS` table that shows it.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>

#include "harness.hpp"

namespace splash {

/// Microseconds. A worker counts on its own stack, and stores the result once, when it is done.
struct PhaseTimes {
  std::int64_t total = 0;
  std::array<std::int64_t, 7> phase{};
};

class Stopwatch {
 public:
  /// Charges the time since the last lap to `phase`, an index into `PhaseTimes::phase`.
  void lap(std::size_t phase) { times_.phase[phase] += lap(); }
  /// Charges it to the total alone, and returns it.
  std::int64_t lap() {
    const std::int64_t elapsed_us = clock_us() - last_us_;
    last_us_ += elapsed_us;
    times_.total += elapsed_us;
    return elapsed_us;
  }
  const PhaseTimes& times() const { return times_; }

 private:
  std::int64_t last_us_ = clock_us();
  PhaseTimes times_;
};

/// Prints worker 0's row; with `every_worker`, all rows and their mean, least and greatest.
void print_process_statistics(std::initializer_list<std::string_view> phases,
                              std::span<const PhaseTimes> workers, bool every_worker);

}  // namespace splash
