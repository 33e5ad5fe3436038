// How long waits took, in two buckets an octave.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

class Histogram {
 public:
  static constexpr std::size_t buckets = 48;
  using Counts = std::array<std::uint64_t, buckets>;

  /// 1, 2, 3, 4, 6, 8, 12, ... A bucket holds what is above the bound before it, up to its own. The
  /// last also holds all that is longer.
  static constexpr std::array<std::int64_t, buckets> upper_us = [] {
    std::array<std::int64_t, buckets> bounds{1, 2, 3};
    for (std::size_t at = 3; at < buckets; ++at) bounds[at] = 2 * bounds[at - 2];
    return bounds;
  }();

  void add(std::int64_t ns) {
    const auto* bound = std::lower_bound(upper_us.begin(), upper_us.end() - 1, (ns + 999) / 1000);
    counts_[bound - upper_us.begin()].add();
  }

  Counts counts() const {
    Counts counts{};
    std::ranges::transform(counts_, counts.begin(), &Counter::value);
    return counts;
  }

 private:
  std::array<Counter, buckets> counts_;
};

}  // namespace edgedsm
