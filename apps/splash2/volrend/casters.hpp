// Two ways to find a pixel's grey level, which give the same answer.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "ray.hpp"

namespace volrend {

struct Counts {
  std::int64_t rays;
  std::int64_t rays_in_volume;
  /// Places at which the pyramid was consulted.
  std::int64_t samples;
  std::int64_t interpolated_samples;
};

/// Levoy's method: leaps over the largest empty block of the pyramid at each place.
class SkippingCaster {
 public:
  explicit SkippingCaster(const Scene& scene) : scene_(scene) {
    for (int axis = 0; axis < 3; ++axis) {
      const float part = scene.view.forward[axis];
      depth_per_voxel_[axis] = std::abs(part) > 1e-12F ? 1 / part : 1e12F;
    }
  }

  std::uint8_t operator()(int x, int y) {
    Ray ray(scene_, x, y);
    auto [depth, end] = depths_near_volume(ray.at(0));
    ++counts_.rays;
    counts_.rays_in_volume += depth < end;
    while (depth < end) {
      const Point point = ray.at(depth);
      if (!ray.in_volume(point)) {
        ++depth;
        continue;
      }
      ++counts_.samples;
      if (const int empty_steps = steps_in_empty_space(point)) {
        depth += empty_steps;
        continue;
      }
      ++counts_.interpolated_samples;
      ray.add_sample(point, depth++);
      if (ray.opaque()) break;
    }
    return ray.grey();
  }

  const Counts& counts() const { return counts_; }

 private:
  /// In voxels, and well above the rounding error of a sample's place.
  static constexpr float margin = 0.01F;

  struct Depths {
    int begin;
    int end;
  };

  Depths depths_near_volume(const Point& origin) const {
    const Extent& extent = scene_.maps.extent;
    const Point far_corner{extent.x - 1 + margin, extent.y - 1 + margin, extent.z - 1 + margin};
    const Point to_near = (Point{-margin, -margin, -margin} - origin) * depth_per_voxel_;
    const Point to_far = (far_corner - origin) * depth_per_voxel_;
    float enter = 0;
    float leave = scene_.view.side - 1;
    for (int axis = 0; axis < 3; ++axis) {
      enter = std::max(enter, std::min(to_near[axis], to_far[axis]));
      leave = std::min(leave, std::max(to_near[axis], to_far[axis]));
    }
    return enter <= leave ? Depths{static_cast<int>(enter), static_cast<int>(leave) + 1} : Depths{};
  }

  /// How many samples, from this one on, are sure to be transparent.
  int steps_in_empty_space(const Point& point) const {
    const MapsView& maps = scene_.maps;
    const int cell[] = {static_cast<int>(point[0]), static_cast<int>(point[1]),
                        static_cast<int>(point[2])};
    const auto empty = [&](int level) { return !maps.occupied(level, cell[0], cell[1], cell[2]); };
    if (!empty(0)) return 0;
    int level = 0;
    while (level + 1 < maps.pyramid.level_count && empty(level + 1)) ++level;

    float to_exit = scene_.view.side;
    for (int axis = 0; axis < 3; ++axis) {
      const int block = cell[axis] >> level;
      const float wall =
          depth_per_voxel_[axis] > 0 ? ((block + 1) << level) - margin : (block << level) + margin;
      to_exit = std::min(to_exit, (wall - point[axis]) * depth_per_voxel_[axis]);
    }
    return 1 + static_cast<int>(std::max(to_exit, 0.0F));
  }

  const Scene scene_;
  Point depth_per_voxel_;
  Counts counts_{};
};

/// Takes every sample, and never looks at the pyramid.
struct MarchingCaster {
  const Scene& scene;

  std::uint8_t operator()(int x, int y) const {
    Ray ray(scene, x, y);
    for (int depth = 0; depth < scene.view.side && !ray.opaque(); ++depth) {
      if (ray.in_volume(ray.at(depth))) ray.add_sample(ray.at(depth), depth);
    }
    return ray.grey();
  }
};

}  // namespace volrend
