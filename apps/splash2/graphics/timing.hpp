#pragma once

#include <fmt/core.h>

#include "harness.hpp"

namespace graphics {

/// The four lines, in microseconds, with which Raytrace and Radiosity report their time.
inline void print_overall_times(const splash::Team& team) {
  const auto print = [](const char* label, std::int64_t time_us) {
    fmt::print("\t{:<34}{:>20}\n", label, time_us);
  };
  fmt::print("TIMING STATISTICS MEASURED BY MAIN PROCESS:\n");
  print("Overall start time", team.start_us());
  print("Overall end time", team.timed_end_us());
  print("Total time with initialization", team.timed_end_us() - team.start_us());
  print("Total time without initialization", team.timed_end_us() - team.timed_begin_us());
}

}  // namespace graphics
