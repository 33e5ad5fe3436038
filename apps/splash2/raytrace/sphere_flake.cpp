#include "sphere_flake.hpp"

#include <fmt/core.h>

#include <numbers>

#include "settings.hpp"

namespace raytrace {
namespace {

struct Flake {
  std::string spheres;
  int count = 0;

  /// Six children stand round the equator and three near the pole, which faces `outward`.
  void grow(const Vec3& centre, double radius, const Vec3& outward, int generations) {
    spheres +=
        fmt::format("{:.7f} {:.7f} {:.7f} {:.7f}\n", centre[0], centre[1], centre[2], radius);
    ++count;
    if (generations == 0) return;
    constexpr double degree = std::numbers::pi / 180;
    const Vec3 east =
        unit(cross(outward, std::abs(outward[1]) < 0.9 ? Vec3{0, 1, 0} : Vec3{0, 0, 1}));
    const Vec3 north = cross(outward, east);
    for (int child = 0; child < 9; ++child) {
      const double longitude = (child < 6 ? 60 * child : 120 * child + 30) * degree;
      const double latitude = (child < 6 ? 0 : 55) * degree;
      const Vec3 direction =
          (east * std::cos(longitude) + north * std::sin(longitude)) * std::cos(latitude) +
          outward * std::sin(latitude);
      grow(centre + direction * (radius * 4 / 3), radius / 3, direction, generations - 1);
    }
  }
};

}  // namespace

std::string sphere_flake_env(const std::string& stem, int pixels_a_side) {
  return fmt::format(R"(geometry {0}.geo
rlfile {0}.rl
resolution {1} {1}
eye 0.585 0.62 0.35
center 0.5 0.505 0.5
viewangle 45
background 0.15 0.35 0.7
ambient 0.12 0.12 0.12
light 0.85 0.75 0.4 0.5 0.48 0.42 0
light 0.35 0.8 0.2 0.4 0.4 0.45 0
light 0.4 0.9 0.75 0.4 0.4 0.4 0
maxlevel 5
minweight 0.001
block 16 16
bundle 8 8
traversal huniform
hu_gridsize 8
hu_maxprims 8
hu_maxsubdiv 3
)",
                     stem, pixels_a_side);
}

std::string sphere_flake_geo(int generations) {
  Flake flake;
  flake.grow({0, 0, 0}, 0.5, {0, 1, 0}, generations);
  return fmt::format(R"(# A sphere-flake on a floor. #
object floor
0.95 0.75 0.45 0.95 0.75 0.45
0.9 0 0 1 1
0 0 0 0
p 1
4 pnn
-6 -0.5 -6
-6 -0.5 6
6 -0.5 6
6 -0.5 -6
4 0 1 2 3
object flake
0.85 0.9 1 0.85 0.9 1
0.45 0.5 0 1 60
0 0 0 0
s {}
{})",
                     flake.count, flake.spheres);
}

}  // namespace raytrace
