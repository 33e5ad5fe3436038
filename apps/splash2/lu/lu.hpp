// Blocked LU factorisation of a dense matrix, in place and without pivoting. U has the unit
// diagonal.
#pragma once

#include <span>

#include "check.hpp"
#include "harness.hpp"
#include "matrix.hpp"
#include "process_statistics.hpp"

namespace splash::lu {

enum Phase { diagonal, perimeter, interior, waiting };

struct Problem {
  Team team;
  Matrix matrix;
  std::span<PhaseTimes> times;
};

/// Writes the entries of the blocks that `worker` owns.
void make_blocks(const Matrix& matrix, int worker);
/// Each worker calls this: it makes its blocks, then takes part in the timed factorisation.
void factor(Problem& problem, int worker);

/// Compares L(Uv) with Av for a random v. Each row's error is relative to that row of |L||U||v|,
/// which is what rounding errors scale with, however much the entries have grown.
WorstError product_error(const Matrix& factors);
/// Solves for A's row sums, and compares the solution with all ones.
WorstError solution_error(const Matrix& factors);

int program(int argc, char** argv, Layout layout);

}  // namespace splash::lu
