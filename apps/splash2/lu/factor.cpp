// The parallel factorisation. Only a block's owner writes it.
#include <vector>

#include "lu.hpp"
#include "vectorised.hpp"

namespace splash::lu {
namespace {

/// One step of forward substitution: finds U's entry in row `pivot` of `column`, and takes it out
/// of the rows below.
void eliminate(double* column, const Dense& lower, std::int64_t pivot) {
  column[pivot] /= lower(pivot, pivot);
  subtract_multiple(column + pivot + 1, lower.column(pivot) + pivot + 1, column[pivot],
                    lower.rows - pivot - 1);
}

SPLASH_VECTORISED void factor_diagonal(Dense block) {
  for (std::int64_t pivot = 0; pivot < block.columns; ++pivot) {
    for (std::int64_t column = pivot + 1; column < block.columns; ++column) {
      eliminate(block.column(column), block, pivot);
    }
  }
}

/// Turns a block to the right of the factored `corner` into part of U.
SPLASH_VECTORISED void solve_row_block(Dense block, Dense corner) {
  for (std::int64_t pivot = 0; pivot < corner.columns; ++pivot) {
    for (std::int64_t column = 0; column < block.columns; ++column) {
      eliminate(block.column(column), corner, pivot);
    }
  }
}

/// Turns a block below the factored `corner` into part of L.
SPLASH_VECTORISED void solve_column_block(Dense block, Dense corner) {
  for (std::int64_t pivot = 0; pivot < corner.columns; ++pivot) {
    for (std::int64_t column = pivot + 1; column < block.columns; ++column) {
      subtract_multiple(block.column(column), block.column(pivot), corner(pivot, column),
                        block.rows);
    }
  }
}

void solve_perimeter(const Matrix& matrix, std::int64_t step, int worker) {
  const Dense corner = matrix.block(step, step);
  for (std::int64_t later = step + 1; later < matrix.blocks(); ++later) {
    if (matrix.owner(later, step) == worker) solve_column_block(matrix.block(later, step), corner);
  }
  for (std::int64_t later = step + 1; later < matrix.blocks(); ++later) {
    if (matrix.owner(step, later) == worker) solve_row_block(matrix.block(step, later), corner);
  }
}

/// The first index beyond `step` that leaves `remainder` when divided by `period`.
std::int64_t first_beyond(std::int64_t step, int remainder, int period) {
  return step + period - (step + period - remainder) % period;
}

void update_interior(const Matrix& matrix, std::int64_t step, int worker) {
  const WorkerGrid grid = matrix.workers;
  const std::int64_t blocks = matrix.blocks();
  const std::int64_t first_row = first_beyond(step, grid.row_of(worker), grid.rows);
  const std::int64_t first_column = first_beyond(step, grid.column_of(worker), grid.columns);
  for (std::int64_t column = first_column; column < blocks; column += grid.columns) {
    const Dense upper = matrix.block(step, column);
    for (std::int64_t row = first_row; row < blocks; row += grid.rows) {
      subtract_product(matrix.block(row, column), matrix.block(row, step), upper);
    }
  }
}

}  // namespace

void make_blocks(const Matrix& matrix, int worker) {
  const WorkerGrid grid = matrix.workers;
  std::vector<double> entries(matrix.order);
  for (std::int64_t column = 0; column < matrix.order; ++column) {
    if (column / matrix.block_side % grid.columns != grid.column_of(worker)) continue;
    make_column(column, entries);
    for (std::int64_t row = grid.row_of(worker); row < matrix.blocks(); row += grid.rows) {
      const std::span<double> segment = matrix.segment(row, column);
      std::copy_n(&entries[row * matrix.block_side], segment.size(), segment.begin());
    }
  }
}

void factor(Problem& problem, int worker) {
  const Matrix matrix = problem.matrix;
  make_blocks(matrix, worker);

  problem.team.begin_timed_part(worker);
  Stopwatch watch;
  for (std::int64_t step = 0; step < matrix.blocks(); ++step) {
    // No barrier is needed here: the last step's update of this block was its owner's work too.
    if (matrix.owner(step, step) == worker) factor_diagonal(matrix.block(step, step));
    watch.lap(diagonal);
    problem.team.barrier();
    watch.lap(waiting);
    solve_perimeter(matrix, step, worker);
    watch.lap(perimeter);
    problem.team.barrier();
    watch.lap(waiting);
    update_interior(matrix, step, worker);
    watch.lap(interior);
  }
  problem.team.end_timed_part(worker);
  problem.times[worker] = watch.times();
}

}  // namespace splash::lu
