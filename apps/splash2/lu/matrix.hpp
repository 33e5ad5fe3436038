// The matrix: its entries, who owns each block, and the two ways to lay the blocks out.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "dense.hpp"
#include "partition.hpp"
#include "random.hpp"

namespace splash::lu {

/// Fills `entries` with one column of the matrix that is to be factored.
inline void make_column(std::int64_t column, std::span<double> entries) {
  Rand48 random(1);
  random.skip(column * entries.size());
  for (double& entry : entries) entry = static_cast<double>(random.whole()) / 32767;
  entries[column] *= 10;
}

enum class Layout {
  /// Each block is dense, and a worker's blocks lie together on pages of their own.
  contiguous,
  /// One column-major array, so that a page holds slivers of many workers' blocks.
  non_contiguous,
};

/// A view of a square matrix, cut into blocks that are scattered cyclically over the workers.
struct Matrix {
  Layout layout;
  std::int64_t order;
  std::int64_t block_side;
  WorkerGrid workers;
  double* data = nullptr;

  std::int64_t blocks() const { return (order + block_side - 1) / block_side; }
  int owner(std::int64_t row, std::int64_t column) const { return workers.worker_at(row, column); }

  /// The block in block row `row` and block column `column`. Those on the far edges may be short.
  Dense block(std::int64_t row, std::int64_t column) const {
    const std::int64_t height = std::min(block_side, order - row * block_side);
    const std::int64_t width = std::min(block_side, order - column * block_side);
    if (layout == Layout::non_contiguous) {
      return {data + (column * order + row) * block_side, height, width, order};
    }
    const std::int64_t place = column / workers.columns * share(workers.rows) + row / workers.rows;
    return {data + owner(row, column) * region_elements() + place * block_side * block_side, height,
            width, height};
  }

  /// The length of `data`, padding included.
  std::int64_t elements() const {
    return layout == Layout::contiguous ? region_elements() * workers.rows * workers.columns
                                        : order * order;
  }

  /// The part of column `column` that lies in block row `block_row`.
  std::span<double> segment(std::int64_t block_row, std::int64_t column) const {
    const Dense holder = block(block_row, column / block_side);
    return {holder.column(column % block_side), static_cast<std::size_t>(holder.rows)};
  }

 private:
  /// The most block rows or columns that one of `parts` workers gets.
  std::int64_t share(int parts) const { return (blocks() + parts - 1) / parts; }
  std::int64_t region_elements() const {
    return fill_pages<double>(share(workers.rows) * share(workers.columns) * block_side *
                              block_side);
  }
};

}  // namespace splash::lu
