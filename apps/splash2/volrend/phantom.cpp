// Shapes are signed distances, negative inside: `min` joins two, and `max(a, -b)` cuts b out of a.
// The volume spans -1 to 1 on each axis. The crown is towards +z and the face towards -y.
// Slices are stored from the crown down, as in a CT scan.
#include "phantom.hpp"

#include <algorithm>
#include <cmath>

#include "vector.hpp"

namespace volrend {
namespace {

using Point = graphics::Vector<float>;

constexpr float air_density = 4;
constexpr float tissue_density = 70;
constexpr float bone_density = 200;

float ellipsoid(const Point& point, const Point& centre, const Point& radii) {
  const Point scaled = (point - centre) * Point{1 / radii[0], 1 / radii[1], 1 / radii[2]};
  return (length(scaled) - 1) * std::min({radii[0], radii[1], radii[2]});
}

/// Joins two shapes with a fillet.
float blend(float one, float other) {
  constexpr float fillet = 0.1F;
  const float overlap = std::max(fillet - std::abs(one - other), 0.0F);
  return std::min(one, other) - overlap * overlap / (4 * fillet);
}

/// The distance to the nearest multiple of `period`.
float from_multiple(float value, float period) {
  const float periods = std::abs(value) / period;
  return std::abs(periods - static_cast<float>(static_cast<int>(periods + 0.49F))) * period;
}

float cranium(const Point& point) {
  const float vault = ellipsoid(point, {0, 0.05F, 0.33F}, {0.6F, 0.76F, 0.58F});
  const float face = ellipsoid(point, {0, -0.38F, -0.08F}, {0.36F, 0.33F, 0.36F});
  const float cheek = ellipsoid(point, {0.38F, -0.33F, -0.06F}, {0.13F, 0.26F, 0.08F});
  const float eye = ellipsoid(point, {0.23F, -0.66F, 0.12F}, {0.16F, 0.26F, 0.14F});
  const float nose = ellipsoid(point, {0.03F, -0.7F, -0.12F}, {0.06F, 0.2F, 0.11F});
  return std::max({blend(blend(vault, face), cheek), -(vault + 0.06F), -eye, -nose});
}

float jaw_and_teeth(const Point& point) {
  const float outside = ellipsoid(point, {0, -0.25F, -0.42F}, {0.35F, 0.46F, 0.34F});
  const float mouth = ellipsoid(point, {0, -0.1F, -0.5F}, {0.27F, 0.5F, 0.6F});
  const float bite = std::abs(point[2] + 0.43F);
  const float between_teeth = std::max(from_multiple(point[0], 0.075F) - 0.008F, bite - 0.08F);
  const float parting = std::max(std::min(bite - 0.012F, between_teeth), point[1] + 0.3F);
  return std::max({outside, -mouth, -parting, point[1] + 0.02F});
}

float neck_bones(const Point& point) {
  const float column = length(Point{point[0], point[1] - 0.22F, 0}) - 0.13F;
  return std::max({column, from_multiple(point[2], 0.14F) - 0.05F, point[2] + 0.15F});
}

/// `softness` is how far the density takes to change across a surface.
float density_at(const Point& point, float softness) {
  const auto share = [&](float distance) {
    return std::clamp(0.5F - distance / softness, 0.0F, 1.0F);
  };
  const float tissue = share(ellipsoid(point, {0, 0, -0.1F}, {0.76F, 0.98F, 1.2F}));
  if (tissue == 0) return air_density;
  const float bone = share(std::min({cranium(point), jaw_and_teeth(point), neck_bones(point)}));
  return air_density + tissue * (tissue_density - air_density) +
         bone * (bone_density - tissue_density);
}

}  // namespace

Volume head_phantom(const Extent& extent) {
  Volume volume{extent, std::vector<std::uint8_t>(extent.voxels())};
  const auto coordinate = [](int index, int count) { return (2.0F * index + 1) / count - 1; };
  const float softness = 5.0F / extent.x;
  for (int z = 0; z < extent.z; ++z) {
    for (int y = 0; y < extent.y; ++y) {
      // The shapes describe the half with x above 0, and the other is its mirror image.
      for (int x = extent.x / 2; x < extent.x; ++x) {
        const Point point{coordinate(x, extent.x), coordinate(y, extent.y),
                          -coordinate(z, extent.z)};
        const auto density = static_cast<std::uint8_t>(density_at(point, softness));
        volume.densities[extent.index(x, y, z)] = density;
        volume.densities[extent.index(extent.x - 1 - x, y, z)] = density;
      }
    }
  }
  return volume;
}

}  // namespace volrend
