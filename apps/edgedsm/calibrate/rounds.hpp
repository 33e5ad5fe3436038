// What the micro-benchmarks have in common: how often they repeat, and how they sum that up.
#pragma once

#include <algorithm>
#include <vector>

#include "core/units.hpp"

namespace edgedsm::command {

inline constexpr std::size_t most_rounds = 500;
inline constexpr std::size_t least_rounds = 15;
inline constexpr multiedge::Time time_for_rounds = std::chrono::milliseconds(400);

inline double seconds_of(multiedge::Time time) {
  return std::chrono::duration<double>(time).count();
}

inline double median(std::vector<multiedge::Time> times) {
  if (times.empty()) return 0;
  const auto middle = times.begin() + std::ssize(times) / 2;
  std::ranges::nth_element(times, middle);
  return seconds_of(*middle);
}

}  // namespace edgedsm::command
