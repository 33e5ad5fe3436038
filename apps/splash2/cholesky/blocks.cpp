#include "blocks.hpp"

#include <algorithm>
#include <cmath>

#include "vectorised.hpp"

namespace splash::cholesky {
namespace {

/// Finds each of `some` in `all`. Both are in order.
void locate(std::span<const Index> some, std::span<const Index> all, std::vector<Index>& places) {
  places.resize(some.size());
  auto place = all.begin();
  for (std::size_t index = 0; index < some.size(); ++index, ++place) {
    if (*place != some[index]) place = std::lower_bound(place, all.end(), some[index]);
    places[index] = static_cast<Index>(place - all.begin());
  }
}

bool consecutive(const std::vector<Index>& places) {
  return places.back() - places.front() + 1 == std::ssize(places);
}

}  // namespace

SPLASH_VECTORISED void divide_by_corner(Dense block, Dense corner) {
  for (std::int64_t column = 0; column < block.columns; ++column) {
    double* values = block.column(column);
    for (std::int64_t earlier = 0; earlier < column; ++earlier) {
      subtract_multiple(values, block.column(earlier), corner(column, earlier), block.rows);
    }
    const double scale = 1 / corner(column, column);
    for (std::int64_t row = 0; row < block.rows; ++row) values[row] *= scale;
  }
}

void factor_panel(Dense block) {
  const std::int64_t width = block.columns;
  for (std::int64_t column = 0; column < width; ++column) {
    double* values = block.column(column);
    // Updates are whole rectangles, and so have left their mark above the diagonal.
    std::fill_n(values, column, 0.0);
    for (std::int64_t earlier = 0; earlier < column; ++earlier) {
      subtract_multiple(values + column, &block(column, earlier), block(column, earlier),
                        width - column);
    }
    const double root = std::sqrt(values[column]);
    for (std::int64_t row = column; row < width; ++row) values[row] /= root;
  }
  divide_by_corner(block.band(width, block.rows - width), block);
}

void Updater::scatter(const Dense& target, const Dense& update, std::int64_t first_row) const {
  const Index* places = &row_places_[first_row];
  for (std::int64_t column = 0; column < update.columns; ++column) {
    double* values = target.column(column_places_[column]);
    for (std::int64_t row = 0; row < update.rows; ++row) values[places[row]] += update(row, column);
  }
}

void Updater::add(const Piece& target, const Piece& update) {
  locate(update.rows, target.rows, row_places_);
  locate(update.columns, target.columns, column_places_);
  scatter(target.values, update.values, 0);
}

void Updater::subtract_product(const Piece& target, const Piece& lower, const Piece& upper) {
  locate(lower.rows, target.rows, row_places_);
  locate(upper.rows, target.columns, column_places_);
  const bool in_place = consecutive(row_places_) && consecutive(column_places_);
  const std::int64_t width = upper.values.rows;
  // A strip of `lower` and its strip of the product fit in the cache together.
  const std::int64_t row_bytes = (lower.values.columns + width) * std::int64_t{sizeof(double)};
  const std::int64_t strip_rows = std::max<std::int64_t>(cache_bytes_ / row_bytes / 8, 1) * 8;
  for (std::int64_t first = 0; first < lower.values.rows; first += strip_rows) {
    const Dense strip = lower.values.band(first, std::min(strip_rows, lower.values.rows - first));
    if (in_place) {
      double* corner = &target.values(row_places_[first], column_places_[0]);
      subtract_product_transposed({corner, strip.rows, width, target.values.stride}, strip,
                                  upper.values);
    } else {
      product_.assign(strip.rows * width, 0);
      const Dense product{product_.data(), strip.rows, width, strip.rows};
      subtract_product_transposed(product, strip, upper.values);
      scatter(target.values, product, first);
    }
  }
}

}  // namespace splash::cholesky
