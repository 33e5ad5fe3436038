#include "view.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace volrend {
namespace {

constexpr int x_axis = 0;
constexpr int y_axis = 1;
constexpr int z_axis = 2;
constexpr double degrees_a_step = 3;

Vec3 rotated(Vec3 vector, int axis, double degrees) {
  const double angle = degrees * std::numbers::pi / 180;
  double& first = vector[(axis + 1) % 3];
  double& second = vector[(axis + 2) % 3];
  const double new_first = first * std::cos(angle) - second * std::sin(angle);
  second = first * std::sin(angle) + second * std::cos(angle);
  first = new_first;
  return vector;
}

Point to_point(const Vec3& vector) {
  return {static_cast<float>(vector[0]), static_cast<float>(vector[1]),
          static_cast<float>(vector[2])};
}

Vec3 to_vector(const Extent& extent) { return {1. * extent.x, 1. * extent.y, 1. * extent.z}; }

}  // namespace

int Animation::steps_taken(int axis, int frame) const {
  if (steps == 0) return axis == y_axis ? frame : 0;
  return std::clamp(frame - axis * steps, 0, steps - 1);
}

int image_side(const Extent& extent) { return static_cast<int>(length(to_vector(extent))); }

View view_of_frame(const Extent& extent, const Animation& animation, int frame) {
  // The volume is stood up, spun about each axis in turn, turned, and tilted towards the viewer.
  // This undoes those steps. The viewer's x runs right, y up and z away.
  const auto to_volume = [&](Vec3 vector) {
    vector = rotated(rotated(vector, x_axis, 30), y_axis, 36);
    for (const int axis : {z_axis, y_axis, x_axis}) {
      vector = rotated(vector, axis, -degrees_a_step * animation.steps_taken(axis, frame));
    }
    return rotated(vector, x_axis, -90);
  };
  const int side = image_side(extent);
  const Vec3 middle = (to_vector(extent) - graphics::all_axes(1)) * 0.5;
  const Vec3 bottom_left = middle - to_volume(graphics::all_axes((side - 1) / 2.0));
  // As in the original's pictures, the light and the eye are placed as points of the image would
  // be, and their directions are those from the volume's origin. So the light comes from the side.
  const Vec3 to_light = unit(bottom_left + to_volume({0.5, 0.7, -1}));
  const Vec3 to_eye = unit(bottom_left + to_volume({0, 0, -1}));
  return {.side = side,
          .corner = to_point(bottom_left + to_volume({0, side - 1.0, 0})),
          .right = to_point(to_volume({1, 0, 0})),
          .down = to_point(to_volume({0, -1, 0})),
          .forward = to_point(to_volume({0, 0, 1})),
          .to_light = to_light,
          .highlight = unit(to_light + to_eye)};
}

void fill_shades(std::span<std::uint8_t> shades, int first, int last, const View& view) {
  for (int code = first; code < last; ++code) {
    const Vec3 normal = decode_normal(code);
    const double diffuse = std::max(dot(normal, view.to_light), 0.0);
    const double alignment = std::max(dot(normal, view.highlight), 0.0);
    const double fifth_power = alignment * alignment * alignment * alignment * alignment;
    const double shade = 30 + 100 * diffuse + 130 * fifth_power * fifth_power;
    shades[code] = static_cast<std::uint8_t>(std::min(shade, 255.0));
  }
}

}  // namespace volrend
