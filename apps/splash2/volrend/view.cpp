#include "view.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace volrend {
namespace {

constexpr int x_axis = 0;
constexpr int y_axis = 1;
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

int image_side(const Extent& extent) { return static_cast<int>(length(to_vector(extent))); }

View view_of_frame(const Extent& extent, const Animation& animation, int frame) {
  const int spin_axis = animation.steps == 0 ? y_axis : frame / animation.steps;
  const double spin = degrees_a_step * (animation.steps == 0 ? frame : frame % animation.steps);
  // The volume is stood up, turned, spun, and tilted towards the viewer. This undoes those steps.
  // The viewer's x runs right, y down and z away.
  const auto to_volume = [&](Vec3 vector) {
    vector = rotated(vector, x_axis, -30);
    vector = rotated(vector, spin_axis, -spin);
    vector = rotated(vector, y_axis, 36);
    return rotated(vector, x_axis, -90);
  };
  const int side = image_side(extent);
  const Vec3 middle = (to_vector(extent) - graphics::all_axes(1)) * 0.5;
  const Vec3 forward = to_volume({0, 0, 1});
  const Vec3 to_light = to_volume(unit(Vec3{0.5, -0.7, -1}));
  return {.side = side,
          .corner = to_point(middle - to_volume(graphics::all_axes((side - 1) / 2.0))),
          .right = to_point(to_volume({1, 0, 0})),
          .down = to_point(to_volume({0, 1, 0})),
          .forward = to_point(forward),
          .to_light = to_light,
          .highlight = unit(to_light - forward)};
}

void fill_shades(std::span<std::uint8_t> shades, int first, int last, const View& view) {
  for (int code = first; code < last; ++code) {
    // A boundary between two materials has no outside, so both of its sides are lit.
    const Vec3 normal = decode_normal(code);
    const double diffuse = std::abs(dot(normal, view.to_light));
    const double alignment = dot(normal, view.highlight);
    const double fifth_power = alignment * alignment * alignment * alignment * alignment;
    const double shade = 30 + 100 * diffuse + 130 * fifth_power * fifth_power;
    shades[code] = static_cast<std::uint8_t>(std::min(shade, 255.0));
  }
}

}  // namespace volrend
