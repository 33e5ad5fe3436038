// How the volume is turned and lit in each frame.
#pragma once

#include <cstdint>
#include <span>

#include "normal.hpp"
#include "volume.hpp"

namespace volrend {

using Point = graphics::Vector<float>;

/// The frames of a run, each turned 3 degrees further than the last.
struct Animation {
  /// This many frames about each of x, y and z; or, if 0, four about y.
  int steps;

  int frames() const { return steps == 0 ? 4 : 3 * steps; }
  /// About an axis, up to this frame. Each axis begins with the view at which the last one ended.
  int steps_taken(int axis, int frame) const;
};

/// An orthographic view, in the volume's coordinates. Pixels and depths are a voxel apart.
struct View {
  /// Pixels along each side of the image, and samples along each ray.
  int side;
  /// Where the top left pixel's ray starts.
  Point corner;
  Point right;
  Point down;
  Point forward;
  Vec3 to_light;
  /// Half way between the directions to the light and to the eye.
  Vec3 highlight;
};

/// The volume's diagonal, so that the image holds it however it is turned.
int image_side(const Extent& extent);
View view_of_frame(const Extent& extent, const Animation& animation, int frame);

/// Sets the grey levels of the normals with codes from `first` to just before `last`.
void fill_shades(std::span<std::uint8_t> shades, int first, int last, const View& view);

}  // namespace volrend
