// A loop's iterations, numbered from zero whatever its type, bounds and direction.
#pragma once

#include <cstdint>

namespace edgedsm::openmp {

/// GCC's type for loops that do not fit a `long`.
using Ull = unsigned long long;

/// From `begin` to just before `end`.
struct Range {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;

  bool empty() const { return begin == end; }
  std::uint64_t size() const { return end - begin; }
};

inline std::uint64_t divide_up(std::uint64_t count, std::uint64_t by) {
  return count == 0 ? 0 : (count - 1) / by + 1;
}

/// Part `part` of `parts` that differ by one at most, the larger first. GCC's own code for
/// `schedule(static)` cuts a loop in the same way.
inline Range even_part(std::uint64_t count, std::uint64_t parts, std::uint64_t part) {
  const std::uint64_t size = count / parts;
  const std::uint64_t larger = count % parts;
  const std::uint64_t begin = part * size + (part < larger ? part : larger);
  return {begin, begin + size + (part < larger ? 1 : 0)};
}

/// The loop variable's values are kept as their bits, and arithmetic on them wraps.
struct Iterations {
  std::uint64_t first = 0;
  std::uint64_t bound = 0;
  std::uint64_t step = 1;
  std::uint64_t count = 0;

  template <class Integer>
  static Iterations of(bool up, Integer first, Integer bound, Integer step) {
    Iterations all{static_cast<std::uint64_t>(first), static_cast<std::uint64_t>(bound),
                   static_cast<std::uint64_t>(step)};
    if (up && first < bound) all.count = divide_up(all.bound - all.first, all.step);
    if (!up && first > bound) all.count = divide_up(all.first - all.bound, -all.step);
    return all;
  }
  static Iterations of(long first, long bound, long step) {
    return of(step > 0, first, bound, step);
  }
  static Iterations up_to(std::uint64_t count) { return {0, count, 1, count}; }

  /// After the last iteration it is the bound, since one more step could overflow.
  std::uint64_t value(std::uint64_t iteration) const {
    return iteration == count ? bound : first + iteration * step;
  }
};

}  // namespace edgedsm::openmp
