// Rooms are made of rectangles, and y is up. A radiosity of 1 shows as full brightness.
#include "rooms.hpp"

#include <utility>

namespace radiosity {
namespace {

using graphics::all_axes;
using graphics::Box;

struct Finish {
  Colour reflectance;
  Colour emission;
};

constexpr Finish plaster{{0.7, 0.7, 0.68}};
constexpr Finish red_paint{{0.65, 0.2, 0.15}};
constexpr Finish green_paint{{0.2, 0.55, 0.3}};
constexpr Finish carpet{{0.4, 0.42, 0.5}};
constexpr Finish wood{{0.65, 0.45, 0.25}};
constexpr Finish cloth{{0.15, 0.25, 0.65}};
constexpr Finish lamp{{0.1, 0.1, 0.1}, {24, 23, 20}};
constexpr Finish glowing_wall{{0.25, 0.5, 0.75}, {0.6, 0.3, 0.1}};

constexpr int y_axis = 1;
constexpr Vec3 office_size{1600, 900, 1400};

class RoomBuilder {
 public:
  std::vector<Patch> patches;

  /// One side of a box, which looks towards greater coordinates if `faces_up_axis`.
  void side(const Box& box, int axis, double level, bool faces_up_axis, const Finish& finish) {
    int across = (axis + 1) % 3;
    int along = (axis + 2) % 3;
    if (!faces_up_axis) std::swap(across, along);
    const auto corner = [&](const Vec3& across_from, const Vec3& along_from) {
      Vec3 point{};
      point[axis] = level;
      point[across] = across_from[across];
      point[along] = along_from[along];
      return point;
    };
    const Vec3 low = corner(box.low, box.low);
    const Vec3 high = corner(box.high, box.high);
    for (const Triangle& half : {Triangle{low, corner(box.high, box.low), high},
                                 Triangle{low, high, corner(box.low, box.high)}}) {
      patches.push_back({half, half.plane(), finish.reflectance, finish.emission});
    }
  }

  /// Left, right, floor, ceiling, front and back.
  void walls(const Vec3& size, const std::array<Finish, 6>& finishes) {
    for (int axis = 0; axis < 3; ++axis) {
      side({{}, size}, axis, 0, true, finishes[2 * axis]);
      side({{}, size}, axis, size[axis], false, finishes[2 * axis + 1]);
    }
  }

  void painted_walls(const Vec3& size) {
    walls(size, {red_paint, green_paint, carpet, plaster, plaster, plaster});
  }

  void ceiling_lamp(const Vec3& corner, double width, double depth) {
    side({corner, corner + Vec3{width, 0, depth}}, y_axis, corner[y_axis], false, lamp);
  }

  /// A block on the floor needs no underside.
  void block(const Vec3& corner, const Vec3& size, const Finish& finish) {
    const Box box{corner, corner + size};
    for (const int axis : {0, 2, y_axis}) {
      side(box, axis, box.high[axis], true, finish);
      if (axis != y_axis || corner[y_axis] > 0) side(box, axis, box.low[axis], false, finish);
    }
  }

  void desk(const Vec3& corner) {
    block(corner + Vec3{0, 260, 0}, {520, 25, 280}, wood);
    block(corner + Vec3{20, 0, 20}, {25, 260, 240}, wood);
    block(corner + Vec3{350, 0, 20}, {150, 260, 240}, wood);
  }

  void chair(const Vec3& corner) {
    block(corner + Vec3{0, 150, 0}, {170, 25, 170}, cloth);
    block(corner + Vec3{0, 175, 0}, {170, 190, 20}, cloth);
    for (const double x : {0, 150}) {
      for (const double z : {0, 150}) block(corner + Vec3{x, 0, z}, {20, 150, 20}, wood);
    }
  }

  void bookcase(const Vec3& corner) {
    for (const double x : {0, 380}) block(corner + Vec3{x, 0, 0}, {20, 620, 150}, wood);
    for (const double y : {60, 240, 420, 600}) block(corner + Vec3{20, y, 0}, {360, 20, 150}, wood);
  }

  void office_furniture(const Vec3& corner) {
    ceiling_lamp(corner + Vec3{300, 890, 500}, 200, 300);
    ceiling_lamp(corner + Vec3{1100, 890, 500}, 200, 300);
    bookcase(corner + Vec3{150, 0, 1230});
    for (const Vec3& place : {Vec3{150, 0, 700}, Vec3{950, 0, 950}}) {
      desk(corner + place);
      chair(corner + place + Vec3{110, 0, -220});
    }
  }
};

}  // namespace

Model build_model(Scene scene) {
  RoomBuilder builder;
  Vec3 size = office_size;
  switch (scene) {
    case Scene::study:
      size = {900, 700, 900};
      builder.painted_walls(size);
      builder.ceiling_lamp({350, 690, 350}, 200, 200);
      builder.block({120, 260, 480}, {380, 25, 280}, wood);
      builder.block({280, 0, 590}, {60, 260, 60}, wood);
      builder.block({600, 0, 560}, {200, 200, 200}, cloth);
      break;
    case Scene::room:
      builder.painted_walls(size);
      builder.office_furniture({});
      break;
    case Scene::large_room:
      size = office_size * Vec3{2, 1, 2};
      builder.painted_walls(size);
      for (const double x : {0, 1}) {
        for (const double z : {0, 1}) builder.office_furniture(office_size * Vec3{x, 0, z});
      }
      break;
    case Scene::box:
      size = all_axes(600);
      builder.walls(size, {glowing_wall, glowing_wall, glowing_wall, glowing_wall, glowing_wall,
                           glowing_wall});
      break;
  }
  return {std::move(builder.patches), size * Vec3{0.62, 0.62, 0.02}, size * Vec3{0.45, 0.4, 1}};
}

}  // namespace radiosity
