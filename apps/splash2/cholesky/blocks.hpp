// Arithmetic on blocks, which are dense but hold only some of the matrix's rows.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dense.hpp"
#include "partition.hpp"
#include "pattern.hpp"

namespace splash::cholesky {

/// Factors the square at the top of `block`, and divides the rows below by it.
void factor_panel(Dense block);
/// block = block * inverse(transpose(corner)), where `corner` is a factored diagonal block.
void divide_by_corner(Dense block, Dense corner);

/// Values, and which of the matrix's rows and columns they are in.
struct Piece {
  Dense values;
  std::span<const Index> rows;
  std::span<const Index> columns;

  Piece band(Range range) const {
    return {values.band(range.begin, range.size()), rows.subspan(range.begin, range.size()),
            columns};
  }
  Piece part(Range down, Range across) const {
    return {{&values(down.begin, across.begin), down.size(), across.size(), values.stride},
            rows.subspan(down.begin, down.size()),
            columns.subspan(across.begin, across.size())};
  }
};

/// Applies updates to a target that has at least their rows and columns. It holds scratch space.
class Updater {
 public:
  explicit Updater(std::int64_t cache_bytes) : cache_bytes_(cache_bytes) {}

  /// target -= lower * transpose(upper)
  void subtract_product(const Piece& target, const Piece& lower, const Piece& upper);
  /// target += update
  void add(const Piece& target, const Piece& update);

 private:
  void scatter(const Dense& target, const Dense& update, std::int64_t first_row) const;

  std::int64_t cache_bytes_;
  /// Where the update's rows and columns are in the target.
  std::vector<Index> row_places_;
  std::vector<Index> column_places_;
  std::vector<double> product_;
};

}  // namespace splash::cholesky
