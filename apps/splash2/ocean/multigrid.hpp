// A parallel multigrid solver for (Laplacian + lambda) q = g, with q = g on the boundary.
#pragma once

#include <array>
#include <cstdint>

#include "grid.hpp"
#include "harness.hpp"
#include "model.hpp"

namespace splash::ocean {

struct SolveReport {
  std::int64_t sweeps = 0;
  /// The largest change that the last sweep made.
  double error = 0;
  /// In sweeps of the finest grid.
  double work = 0;
  bool converged = false;
};

/// It lives in shared memory. Every worker calls `clear` once, and all call `solve` together.
class Multigrid {
 public:
  static constexpr int most_levels = 15;

  Multigrid(Layout layout, const Model& model, int workers);

  /// Level 0 has an interior of 2 by 2, and each level doubles that.
  int finest_level() const { return finest_; }
  void clear(int worker) const;
  /// Improves the guess in `solution`. Every worker gets the same report.
  SolveReport solve(Team& team, int worker, const Grid& right_side, const Grid& solution);

 private:
  struct Level {
    Grid solution;
    /// Multiplied by the square of the level's spacing.
    Grid right_side;
    /// At point (i, j), twice the residual at point (2i, 2j) of the next finer level.
    Grid fine_residual;
    /// What the equation, multiplied by the square of the spacing, has in place of the
    /// Laplacian's 4.
    double diagonal;
  };

  double sweep(Team& team, int worker, const Level& level);
  static void sample_residual(int worker, const Level& fine, const Level& coarse);
  static void restrict_residual(int worker, const Level& coarse);
  static void add_correction(int worker, const Level& coarse, const Level& fine);

  Model model_;
  int finest_;
  std::array<Level, most_levels> levels_{};

  /// Written in every sweep, so on a page of its own.
  struct alignas(page_bytes) SharedMaximum {
    edgedsm::Lock lock;
    double value = 0;
  };
  SharedMaximum* largest_change_ = edgedsm::make_shared_object<SharedMaximum>();
};

}  // namespace splash::ocean
