// A BLAS would do this a little faster, but these programs measure their own loops, which must not
// start threads or change with the library that is installed.
#include "dense.hpp"

#include <cstring>
#include <type_traits>

#include "vectorised.hpp"

namespace splash {
namespace {

using FourDoubles [[gnu::vector_size(4 * sizeof(double))]] = double;

/// The product's right factor: term `inner` of column `column` is at the sum of the two steps.
struct Factor {
  const double* data;
  std::int64_t inner_step;
  std::int64_t column_step;
};

/// Updates `height` vectors down and `width` columns across, holding the sums in registers.
template <class Vector, int height, int width>
void subtract_tile(const Dense& target, const Dense& left, const Factor& right, std::int64_t row,
                   std::int64_t column) {
  constexpr int lanes = std::is_same_v<Vector, double> ? 1 : 4;
  Vector sums[width][height] = {};
  for (std::int64_t inner = 0; inner < left.columns; ++inner) {
    const double* factors = right.data + inner * right.inner_step + column * right.column_step;
    for (int down = 0; down < height; ++down) {
      Vector terms;
      std::memcpy(&terms, &left(row + down * lanes, inner), sizeof terms);
      for (int across = 0; across < width; ++across) {
        sums[across][down] += terms * factors[across * right.column_step];
      }
    }
  }
#pragma GCC unroll 8
  for (int index = 0; index < width * height; ++index) {
    double* place = &target(row + index % height * lanes, column + index / height);
    Vector value;
    std::memcpy(&value, place, sizeof value);
    value -= sums[index / height][index % height];
    std::memcpy(place, &value, sizeof value);
  }
}

template <int width>
void subtract_columns(const Dense& target, const Dense& left, const Factor& right,
                      std::int64_t column) {
  std::int64_t row = 0;
  for (; row + 8 <= target.rows; row += 8) {
    subtract_tile<FourDoubles, 2, width>(target, left, right, row, column);
  }
  for (; row + 4 <= target.rows; row += 4) {
    subtract_tile<FourDoubles, 1, width>(target, left, right, row, column);
  }
  for (; row < target.rows; ++row)
    subtract_tile<double, 1, width>(target, left, right, row, column);
}

SPLASH_VECTORISED void subtract(Dense target, Dense left, Factor right) {
  std::int64_t column = 0;
  for (; column + 4 <= target.columns; column += 4)
    subtract_columns<4>(target, left, right, column);
  for (; column < target.columns; ++column) subtract_columns<1>(target, left, right, column);
}

}  // namespace

void subtract_product(const Dense& target, const Dense& left, const Dense& right) {
  subtract(target, left, {right.data, 1, right.stride});
}

void subtract_product_transposed(const Dense& target, const Dense& left, const Dense& right) {
  subtract(target, left, {right.data, right.stride, 1});
}

}  // namespace splash
