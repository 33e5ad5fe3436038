// The input: where a sparse symmetric matrix has entries, and the values made up for them.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "input.hpp"

namespace splash::cholesky {

using Index = std::int32_t;

inline constexpr Index none = -1;
inline constexpr Index most_columns = 1 << 24;
inline constexpr Index most_entries = 1 << 28;

/// Lists of indices, stored end to end.
struct Lists {
  std::vector<Index> starts{0};
  std::vector<Index> items;

  Index size() const { return static_cast<Index>(starts.size() - 1); }
  std::span<const Index> operator[](Index list) const {
    return {items.data() + starts[list], items.data() + starts[list + 1]};
  }
  /// Ends the list that has been added to `items`.
  void close() { starts.push_back(static_cast<Index>(items.size())); }
};

/// The lower triangle: for each column its rows, in order, and so the diagonal first.
using Pattern = Lists;

inline constexpr double off_diagonal_value = -1;
/// A little more than any column has entries, which makes the matrix positive definite.
double diagonal_value(const Pattern& pattern);

/// Reads a symmetric, assembled matrix in Harwell-Boeing format. Any values in it are ignored.
Pattern read_harwell_boeing(TextReader& reader);

/// The stiffness pattern of a cube of brick elements, with `side` nodes along each edge and three
/// unknowns a node, numbered by nested dissection.
Pattern cube_mesh(int side);

}  // namespace splash::cholesky
