// Square grids, cut into a subgrid for each worker, and the two ways to lay them out.
#pragma once

#include <cstdint>
#include <span>

#include "partition.hpp"

namespace splash::ocean {

enum class Layout {
  /// Each subgrid has pages of its own, and a ring of ghost points that copy its neighbours'.
  contiguous,
  /// One row-major array, so that a page holds slivers of several subgrids.
  non_contiguous,
};

/// A point is red when its row and column add up to an even number.
enum Colour { red, black, both_colours };

struct Box {
  Range rows;
  Range columns;

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::int64_t row = rows.begin; row < rows.end; ++row) {
      for (std::int64_t column = columns.begin; column < columns.end; ++column) visit(row, column);
    }
  }
};

/// A worker's view of a grid, by the whole grid's indices: its subgrid, and the ring around that.
struct Patch {
  double* data;
  std::int64_t stride;
  std::int64_t origin;

  double& operator()(std::int64_t row, std::int64_t column) const {
    return data[row * stride + column - origin];
  }
  double sum_of_neighbours(std::int64_t row, std::int64_t column) const {
    const Patch& at = *this;
    return at(row, column + 1) + at(row, column - 1) + at(row - 1, column) + at(row + 1, column);
  }
};

/// A view of a grid in shared memory. Indices 1 to `size()` are the interior; 0 and `size()` + 1
/// are the boundary. On a grid with fewer points than workers, some subgrids are empty.
class Grid {
 public:
  Grid() = default;
  /// Allocates the grid.
  Grid(Layout layout, std::int64_t size, int workers, const char* name);

  std::int64_t size() const { return size_; }
  /// The interior points that `worker` owns.
  Box interior(int worker) const;
  /// Those, and the boundary points that it owns.
  Box owned(int worker) const;
  Patch patch(int worker) const;
  /// Fills the worker's points with zeros. As their first touch, this makes its node their home.
  void clear(int worker) const;
  /// Makes the ring around the worker's subgrid current. Nobody may be writing points of `colour`.
  void refresh_ghosts(int worker, Colour colour = both_colours) const;

  std::span<double> storage() const { return storage_; }
  /// The same grid, laid over other storage.
  Grid over(std::span<double> storage) const;

 private:
  std::int64_t subgrid_stride() const;
  std::int64_t subgrid_elements() const;

  Layout layout_ = Layout::contiguous;
  std::int64_t size_ = 0;
  WorkerGrid workers_{1};
  std::span<double> storage_;
};

}  // namespace splash::ocean
