// The physical model: a square, wind-driven basin of two layers. Units are metres and seconds.
#pragma once

#include <cmath>
#include <cstdint>
#include <numbers>

namespace splash::ocean {

inline constexpr double upper_depth = 1000;
inline constexpr double lower_depth = 4000;
inline constexpr double total_depth = upper_depth + lower_depth;
inline constexpr double upper_share = upper_depth / total_depth;
inline constexpr double lower_share = lower_depth / total_depth;
inline constexpr double central_coriolis = 8.3e-5;
inline constexpr double coriolis_gradient = 2e-11;
inline constexpr double reduced_gravity = 0.02;
inline constexpr double wind_stress = 5e-5;
inline constexpr double friction = 5.12e11;
/// How strongly the layers are coupled: the constant in each equation (Laplacian + lambda) q = g.
inline constexpr double lambda = -total_depth * central_coriolis * central_coriolis /
                                 (reduced_gravity * upper_depth * lower_depth);
inline constexpr double simulated_seconds = 2 * 86400;

// The multigrid solver moves to a coarser grid when a sweep leaves `slow_convergence` of the error,
// and comes back when the error there is down to `coarse_tolerance` of it.
inline constexpr double slow_convergence = 0.6;
inline constexpr double coarse_tolerance = 0.3;
// It gives up after the work of `most_work` sweeps of the finest grid, or `most_sweeps` of any.
inline constexpr double most_work = 10000;
inline constexpr std::int64_t most_sweeps = 50000;

struct Model {
  /// Points along a side, the two on the boundary included.
  std::int64_t side = 258;
  double tolerance = 1e-7;
  double spacing = 20000;
  double time_step = 28800;

  int steps() const { return static_cast<int>(std::ceil(simulated_seconds / time_step)); }
  double half_width() const { return spacing * (side - 1) / 2; }

  /// It grows with the column. As in the original, the first and last columns take the row instead.
  double coriolis(std::int64_t row, std::int64_t column) const {
    const bool by_row = (column == 0 || column == side - 1) && row != 0 && row != side - 1;
    return central_coriolis +
           coriolis_gradient * (spacing * (by_row ? row : column) - half_width());
  }
  double wind_curl(std::int64_t column) const {
    const double wave_number = std::numbers::pi / half_width();
    return -wind_stress * wave_number * std::sin(wave_number * spacing * column);
  }
};

}  // namespace splash::ocean
