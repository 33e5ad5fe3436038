// Ways to share data out among workers.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

#include "harness.hpp"

namespace splash {

/// The whole numbers from `begin` up to, but not including, `end`.
struct Range {
  std::int64_t begin = 0;
  std::int64_t end = 0;
  std::int64_t size() const { return end - begin; }
};

/// One of `parts` consecutive, nearly equal slices of `count` items.
constexpr Range slice(std::int64_t count, int part, int parts) {
  return {count * part / parts, count * (part + 1) / parts};
}

/// The least count, from `count` up, of objects that fill whole pages.
template <class T>
constexpr std::int64_t fill_pages(std::int64_t count) {
  static_assert(std::has_single_bit(sizeof(T)));
  constexpr std::int64_t per_page = page_bytes / sizeof(T);
  return (count + per_page - 1) / per_page * per_page;
}

/// The workers, arranged row by row in the squarest rectangle that is no higher than wide.
struct WorkerGrid {
  int rows = 1;
  int columns = 1;

  explicit constexpr WorkerGrid(int workers) {
    for (int divisor = 1; divisor * divisor <= workers; ++divisor) {
      if (workers % divisor == 0) rows = divisor;
    }
    columns = workers / rows;
  }
  /// The same rectangle on its side.
  WorkerGrid upright() const {
    WorkerGrid turned = *this;
    turned.rows = columns;
    turned.columns = rows;
    return turned;
  }
  int row_of(int worker) const { return worker / columns; }
  int column_of(int worker) const { return worker % columns; }
  /// The grid is repeated in both directions, which scatters a matrix's blocks cyclically.
  int worker_at(std::int64_t row, std::int64_t column) const {
    return static_cast<int>(row % rows * columns + column % columns);
  }
};

}  // namespace splash
