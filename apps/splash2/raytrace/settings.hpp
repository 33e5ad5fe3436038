// What a .env file says about the picture and the way to make it.
#pragma once

#include <cstdint>

#include "vector.hpp"

namespace raytrace {

using graphics::Box;
using graphics::Colour;
using graphics::Vec3;

constexpr int most_lights = 32;

struct Light {
  Vec3 position;
  Colour colour;
  bool casts_shadows;
};

struct GridSettings {
  /// Cells along each side of a grid.
  int side = 5;
  /// A cell with more primitives than this gets a grid of its own...
  int most_primitives = 2;
  /// ...unless it lies this many grids below the top one.
  int most_depth = 1;
};

struct Settings {
  int width = 100;
  int height = 100;
  int samples_per_pixel = 1;

  Vec3 eye{0.5, 0.5, -1.5};
  Vec3 centre{0.5, 0.5, 0.5};
  double view_angle_degrees = 60;
  bool perspective = true;

  Colour background{};
  Colour ambient{};
  Light lights[most_lights]{};
  int light_count = 0;
  bool shadows = true;
  bool shading = true;
  /// The longest chain of rays, counting the one from the eye.
  int most_levels = 5;
  double least_weight = 0.001;

  /// The image is cut into this many tiles, and each tile into jobs of this many pixels.
  int tiles_across = 8;
  int tiles_down = 8;
  int job_width = 8;
  int job_height = 8;

  GridSettings grid;
};

/// An affine map. Points are rows, so a point's image is x·rows[0] + y·rows[1] + z·rows[2] + shift.
struct Transform {
  Vec3 rows[3] = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  Vec3 shift{};

  double determinant() const { return dot(rows[0], cross(rows[1], rows[2])); }
  Vec3 of_point(const Vec3& point) const {
    return rows[0] * point[0] + rows[1] * point[1] + rows[2] * point[2] + shift;
  }
  /// By the inverse transpose, which keeps a normal at right angles to its surface.
  Vec3 of_normal(const Vec3& normal) const {
    const Vec3 scaled = cross(rows[1], rows[2]) * normal[0] + cross(rows[2], rows[0]) * normal[1] +
                        cross(rows[0], rows[1]) * normal[2];
    return unit(determinant() < 0 ? -scaled : scaled);
  }
};

}  // namespace raytrace
