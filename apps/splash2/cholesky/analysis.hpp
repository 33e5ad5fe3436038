// Serial, symbolic analysis: where the factor L will have entries.
#pragma once

#include <cstdint>
#include <vector>

#include "pattern.hpp"

namespace splash::cholesky {

inline constexpr std::int64_t most_factor_entries = std::int64_t{1} << 30;

/// Consecutive columns of L that are stored with the same rows below them.
struct Supernode {
  Index first_column;
  Index width;
  /// The supernode that holds the first of those rows, or `none`.
  Index parent;
};

struct Analysis {
  /// The input, renumbered so that each subtree of the elimination tree is a run of columns. This
  /// changes neither the factor's size nor the work. Everything below uses the new numbers.
  Pattern pattern;
  std::vector<Index> input_column;
  /// Children come before their parents.
  std::vector<Supernode> supernodes;
  /// Each supernode's rows, in order, beginning with its own columns.
  Lists rows;
  /// These two leave out the zeros that amalgamation stores.
  std::int64_t factor_entries = 0;
  double operations = 0;
};

/// Refuses a matrix whose factor has more than `most_factor_entries`.
Analysis analyse(const Pattern& input);

}  // namespace splash::cholesky
