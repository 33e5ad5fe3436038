// The root of a quadtree or octree, and the integer coordinates that say where in it a point lies.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <limits>

#include "vector.hpp"

namespace particles {

/// The smallest upright box around some points.
template <int Dimensions>
struct Bounds {
  using Point = Vector<Dimensions>;
  Point least = Point::filled(std::numeric_limits<double>::infinity());
  Point most = Point::filled(-std::numeric_limits<double>::infinity());

  void include(const Point& point) { include(Bounds{point, point}); }
  void include(const Bounds& other) {
    for (int axis = 0; axis < Dimensions; ++axis) {
      least[axis] = std::min(least[axis], other.least[axis]);
      most[axis] = std::max(most[axis], other.most[axis]);
    }
  }
};

/// A tree's root is at level 0, and nothing is below this level.
inline constexpr int deepest_level = 48;

/// Ends the job if a node at `level` cannot have children. Any worker may call it.
inline void require_room_below(int level) {
  if (level < deepest_level) return;
  fmt::print(stderr,
             "a leaf's particles coincide to within 2^-{} of the system's size, so it cannot be "
             "split: use a shorter time step or more softening\n",
             deepest_level);
  std::fflush(nullptr);
  std::_Exit(1);
}

/// A point's coordinates, in units of the smallest node's side. Their bits spell its path.
template <int Dimensions>
struct GridPoint {
  std::array<std::int64_t, Dimensions> coordinates;

  /// Which child of the node at `level` holds the point: a bit for each axis.
  int child_at(int level) const {
    int child = 0;
    for (int axis = 0; axis < Dimensions; ++axis) {
      child |= static_cast<int>(coordinates[axis] >> (deepest_level - 1 - level) & 1) << axis;
    }
    return child;
  }
};

/// A square or cube slightly larger than the bounds, so that no point lies on its edge.
template <int Dimensions>
struct Grid {
  Vector<Dimensions> corner;
  double side;

  static Grid around(const Bounds<Dimensions>& bounds) {
    const Vector<Dimensions> extent = bounds.most - bounds.least;
    const double longest = *std::max_element(extent.components.begin(), extent.components.end());
    const double margin = longest * 1e-5;
    return {bounds.least - Vector<Dimensions>::filled(margin), longest + 2 * margin};
  }

  double side_at(int level) const { return side / static_cast<double>(std::int64_t{1} << level); }

  GridPoint<Dimensions> locate(const Vector<Dimensions>& point) const {
    const double unit = side_at(deepest_level);
    GridPoint<Dimensions> located;
    for (int axis = 0; axis < Dimensions; ++axis) {
      located.coordinates[axis] = static_cast<std::int64_t>((point[axis] - corner[axis]) / unit);
    }
    return located;
  }
};

}  // namespace particles
