// Dealing out work, and timing it.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string_view>
#include <utility>

#include "harness.hpp"

namespace particles {

/// The numbers from `first` up to, but not including, `end`.
struct Run {
  std::int64_t first;
  std::int64_t end;

  /// One of `parts` nearly equal runs that cover the numbers below `total`.
  static Run part_of(std::int64_t total, int part, int parts) {
    return {total * part / parts, total * (part + 1) / parts};
  }
  std::int64_t size() const { return end - first; }
  bool contains(std::int64_t number) const { return first <= number && number < end; }
  bool overlaps(const Run& other) const { return first < other.end && other.first < end; }
};

/// Refuses more workers than there are `items` to deal out.
inline void require_an_item_each(int workers, std::int64_t count, std::string_view items) {
  if (workers <= count) return;
  throw splash::InputError(
      fmt::format("{} workers cannot share {} {}: use 1 to {}", workers, count, items, count));
}

class Stopwatch {
 public:
  /// The microseconds since the last lap.
  std::int64_t lap_us() {
    const std::int64_t now_us = splash::clock_us();
    return now_us - std::exchange(last_us_, now_us);
  }

 private:
  std::int64_t last_us_ = splash::clock_us();
};

}  // namespace particles
