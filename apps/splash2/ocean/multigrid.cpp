#include "multigrid.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "vectorised.hpp"

namespace splash::ocean {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

/// Gauss-Seidel on the points of one colour, which depend only on points of the other. Returns the
/// largest change, or infinity if one is not a number.
SPLASH_VECTORISED double relax(Patch solution, Patch right_side, Box box, Colour colour,
                               double diagonal) {
  const double scale = 1 / diagonal;
  // The bits of magnitudes order as the magnitudes do, with NaN on top, and a maximum of integers
  // is one that the compiler may vectorise.
  std::int64_t largest = 0;
  for (std::int64_t row = box.rows.begin; row < box.rows.end; ++row) {
    const std::int64_t first = box.columns.begin + (row + box.columns.begin + colour) % 2;
    for (std::int64_t column = first; column < box.columns.end; column += 2) {
      const double value =
          (solution.sum_of_neighbours(row, column) - right_side(row, column)) * scale;
      const double change = std::abs(value - solution(row, column));
      largest = std::max(largest, std::bit_cast<std::int64_t>(change));
      solution(row, column) = value;
    }
  }
  return std::bit_cast<double>(std::min(largest, std::bit_cast<std::int64_t>(infinity)));
}

double blend(double near, double far, double far_weight) {
  return (1 - far_weight) * near + far_weight * far;
}

/// Where a fine row or column lies between two coarse ones.
struct Between {
  std::int64_t near;
  std::int64_t far;
  double far_weight;

  Between(std::int64_t fine, std::int64_t coarse_size)
      : near((fine + 1) / 2),
        far(fine % 2 == 1 ? near - 1 : near + 1),
        far_weight((fine % 2 == 1 ? coarse_size - near + 1 : near) / (2.0 * coarse_size + 1)) {}
};

}  // namespace

Multigrid::Multigrid(Layout layout, const Model& model, int workers)
    : model_(model), finest_(std::countr_zero(static_cast<std::uint64_t>(model.side - 2)) - 1) {
  for (int index = 0; index <= finest_; ++index) {
    const std::int64_t size = std::int64_t{2} << index;
    const double spacing = std::ldexp(model.spacing, finest_ - index);
    levels_[index] = {.solution = Grid(layout, size, workers, "multigrid solution"),
                      .right_side = Grid(layout, size, workers, "multigrid right side"),
                      .fine_residual = index < finest_
                                           ? Grid(layout, size, workers, "multigrid residual")
                                           : Grid(),
                      .diagonal = 4 - lambda * spacing * spacing};
  }
}

void Multigrid::clear(int worker) const {
  for (int index = 0; index <= finest_; ++index) {
    levels_[index].solution.clear(worker);
    levels_[index].right_side.clear(worker);
    if (index < finest_) levels_[index].fine_residual.clear(worker);
  }
}

/// Three of a sweep's four barriers. Returns the largest change that any worker made.
double Multigrid::sweep(Team& team, int worker, const Level& level) {
  double change = 0;
  for (const Colour colour : {red, black}) {
    team.barrier();
    level.solution.refresh_ghosts(worker, colour == red ? black : red);
    change = std::max(change, relax(level.solution.patch(worker), level.right_side.patch(worker),
                                    level.solution.interior(worker), colour, level.diagonal));
  }
  {
    const edgedsm::Guard guard(largest_change_->lock);
    largest_change_->value = std::max(largest_change_->value, change);
  }
  team.barrier();
  return largest_change_->value;
}

void Multigrid::sample_residual(int worker, const Level& fine, const Level& coarse) {
  fine.solution.refresh_ghosts(worker, black);
  const Patch solution = fine.solution.patch(worker);
  const Patch right_side = fine.right_side.patch(worker);
  const Patch residual = coarse.fine_residual.patch(worker);
  const double diagonal = fine.diagonal;
  coarse.solution.interior(worker).for_each([=](auto row, auto column) {
    residual(row, column) =
        2 * (right_side(2 * row, 2 * column) - solution.sum_of_neighbours(2 * row, 2 * column) +
             diagonal * solution(2 * row, 2 * column));
  });
}

void Multigrid::restrict_residual(int worker, const Level& coarse) {
  coarse.fine_residual.refresh_ghosts(worker);
  const Patch residual = coarse.fine_residual.patch(worker);
  const Patch right_side = coarse.right_side.patch(worker);
  const Patch solution = coarse.solution.patch(worker);
  const double weight_step = 1 / (2.0 * coarse.solution.size() + 2);
  coarse.solution.interior(worker).for_each([=](auto row, auto column) {
    const auto earlier = [&](int rows, int columns) {
      return row == 1 || column == 1 ? 0 : residual(row - rows, column - columns);
    };
    right_side(row, column) =
        blend(blend(residual(row, column), earlier(0, 1), column * weight_step),
              blend(earlier(1, 0), earlier(1, 1), column * weight_step), row * weight_step);
    solution(row, column) = 0;
  });
}

void Multigrid::add_correction(int worker, const Level& coarse, const Level& fine) {
  coarse.solution.refresh_ghosts(worker);
  const Patch correction = coarse.solution.patch(worker);
  const Patch solution = fine.solution.patch(worker);
  const Box box = fine.solution.interior(worker);
  std::vector<Between> columns;
  for (std::int64_t column = box.columns.begin; column < box.columns.end; ++column) {
    columns.emplace_back(column, coarse.solution.size());
  }
  for (std::int64_t row = box.rows.begin; row < box.rows.end; ++row) {
    const Between down(row, coarse.solution.size());
    std::int64_t column = box.columns.begin;
    for (const Between& across : columns) {
      const auto along = [&](std::int64_t coarse_row) {
        return blend(correction(coarse_row, across.near), correction(coarse_row, across.far),
                     across.far_weight);
      };
      solution(row, column++) += blend(along(down.near), along(down.far), down.far_weight);
    }
  }
}

SolveReport Multigrid::solve(Team& team, int worker, const Grid& right_side, const Grid& solution) {
  const Patch given = right_side.patch(worker);
  const Patch guess = solution.patch(worker);
  const Patch scaled = levels_[finest_].right_side.patch(worker);
  const Patch improved = levels_[finest_].solution.patch(worker);
  const double spacing_squared = model_.spacing * model_.spacing;
  const std::int64_t last = model_.side - 1;
  solution.owned(worker).for_each([=](auto row, auto column) {
    const bool boundary = row == 0 || row == last || column == 0 || column == last;
    improved(row, column) = boundary ? given(row, column) : guess(row, column);
    scaled(row, column) = given(row, column) * spacing_squared;
  });

  SolveReport report;
  std::array<double, most_levels> tolerances{};
  tolerances[finest_] = model_.tolerance;
  double earlier_error = infinity;
  for (int level = finest_; !report.converged;) {
    const double error = report.error = sweep(team, worker, levels_[level]);
    ++report.sweeps;
    report.work += std::ldexp(1.0, 2 * (level - finest_));
    const bool solved = error < tolerances[level];
    const bool descend = !solved && level > 0 && error >= slow_convergence * earlier_error;
    if (descend) sample_residual(worker, levels_[level], levels_[level - 1]);
    team.barrier();
    // All have read it, and two barriers come before its next use.
    if (worker == 0) largest_change_->value = 0;

    if (report.work > most_work || report.sweeps == most_sweeps || error == infinity) break;
    earlier_error = solved || descend ? infinity : error;
    if (descend) {
      restrict_residual(worker, levels_[--level]);
      tolerances[level] = coarse_tolerance * error;
    } else if (solved && level < finest_) {
      add_correction(worker, levels_[level], levels_[level + 1]);
      ++level;
    } else {
      report.converged = solved;
    }
  }
  solution.owned(worker).for_each(
      [=](auto row, auto column) { guess(row, column) = improved(row, column); });
  return report;
}

}  // namespace splash::ocean
