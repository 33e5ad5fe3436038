// Radix sort of integers, lowest digit first.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "harness.hpp"
#include "histogram_tree.hpp"
#include "process_statistics.hpp"
#include "random.hpp"

namespace splash::radix {

using Key = std::uint32_t;

/// The input, from key `first` on. Each key is the mean of four uniform numbers, scaled to `limit`.
class KeySource {
 public:
  explicit KeySource(std::int64_t limit, std::int64_t first = 0) : limit_(limit) {
    random_.skip(4 * first);
  }
  Key next() {
    double sum = 0;
    for (int term = 0; term < 4; ++term) sum += random_.uniform();
    return static_cast<Key>(sum / 4 * limit_);
  }

 private:
  double limit_;
  Congruential<1220703125, 0, 46> random_{314159265};
};

enum Phase { ranking, moving };

struct Problem {
  Team team;
  std::int64_t key_limit;
  int digit_bits;
  int passes;
  /// Each pass moves the keys from one array to the other.
  std::array<std::span<Key>, 2> keys;
  HistogramTree tree;
  std::span<PhaseTimes> times;

  std::span<Key> sorted() const { return keys[passes % 2]; }
};

/// Each worker calls this: it makes its slice of the keys, then takes part in the timed sort.
void sort(Problem& problem, int worker);

}  // namespace splash::radix
