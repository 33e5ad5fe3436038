// One ray: samples at unit steps, composited from front to back.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "classify.hpp"
#include "view.hpp"

namespace volrend {

/// All that the rays of one frame read.
struct Scene {
  MapsView maps;
  View view;
  std::span<const std::uint8_t> shades;
};

class Ray {
 public:
  Ray(const Scene& scene, int x, int y)
      : scene_(scene),
        origin_(scene.view.corner + scene.view.right * static_cast<float>(x) +
                scene.view.down * static_cast<float>(y)) {}

  /// Not summed step by step, so a sample's place does not depend on which were skipped.
  Point at(int depth) const { return origin_ + scene_.view.forward * static_cast<float>(depth); }

  /// Whether the point lies in a cell, and so between eight voxels.
  bool in_volume(const Point& point) const {
    const Extent& extent = scene_.maps.extent;
    return point[0] >= 0 && point[0] < extent.x - 1 && point[1] >= 0 && point[1] < extent.y - 1 &&
           point[2] >= 0 && point[2] < extent.z - 1;
  }

  /// Interpolates trilinearly at `point`, and puts the result behind what the ray has met so far.
  void add_sample(const Point& point, int depth) {
    const MapsView& maps = scene_.maps;
    const int x = static_cast<int>(point[0]);
    const int y = static_cast<int>(point[1]);
    const int z = static_cast<int>(point[2]);
    const float shares_x[] = {x + 1 - point[0], point[0] - x};
    const float shares_y[] = {y + 1 - point[1], point[1] - y};
    const float shares_z[] = {z + 1 - point[2], point[2] - z};
    float opacity = 0;
    float light = 0;
    for (int corner = 0; corner < 8; ++corner) {
      const std::size_t voxel =
          maps.extent.index(x + corner % 2, y + corner / 2 % 2, z + corner / 4);
      const float part = shares_x[corner % 2] * shares_y[corner / 2 % 2] * shares_z[corner / 4] *
                         maps.opacities[voxel];
      opacity += part;
      light += part * scene_.shades[maps.normals[voxel]];
    }
    const float dimming = 1 - 0.6F * depth / scene_.view.side;
    const float showing = (1 - opacity_) * (1.0F / 255);
    light_ += light * dimming * showing;
    opacity_ += opacity * showing;
  }

  /// Whether so little shows through that the ray can stop.
  bool opaque() const { return opacity_ > 0.95F; }
  std::uint8_t grey() const { return static_cast<std::uint8_t>(std::min(light_ + 0.5F, 255.0F)); }

 private:
  const Scene& scene_;
  Point origin_;
  float opacity_ = 0;
  float light_ = 0;
};

}  // namespace volrend
