// Triangles, their planes, and the surfaces made of them.
#pragma once

#include <array>
#include <cmath>

#include "vector.hpp"

namespace radiosity {

using graphics::Colour;
using graphics::Vec3;

/// A point this close to a plane lies in it. Rooms are thousands of units across.
constexpr double plane_thickness = 1e-6;

struct Plane {
  /// Of unit length, and pointing to the front.
  Vec3 normal;
  double offset;

  double height_of(const Vec3& point) const { return dot(normal, point) - offset; }
};

/// Seen from the front, the corners run anticlockwise. Only the front gives or takes light.
struct Triangle {
  std::array<Vec3, 3> corners;

  Vec3 doubled_area() const { return cross(corners[1] - corners[0], corners[2] - corners[0]); }
  double area() const { return length(doubled_area()) / 2; }
  Plane plane() const {
    const Vec3 normal = unit(doubled_area());
    return {normal, dot(normal, corners[0])};
  }

  /// The point with these weights for the second and third corners.
  Vec3 point(double second, double third) const {
    return corners[0] + (corners[1] - corners[0]) * second + (corners[2] - corners[0]) * third;
  }

  /// The weight of each corner in a point of the triangle's plane. Outside, one is negative.
  Vec3 weights_of(const Vec3& point) const {
    const Vec3 whole = doubled_area();
    const auto part = [&](int one, int other) {
      return dot(cross(corners[one] - point, corners[other] - point), whole);
    };
    return Vec3{part(1, 2), part(2, 0), part(0, 1)} * (1 / dot(whole, whole));
  }

  /// Cut at the midpoints of its edges.
  std::array<Triangle, 4> quarters() const {
    const auto& [first, second, third] = corners;
    const Vec3 mid_12 = (first + second) * 0.5;
    const Vec3 mid_23 = (second + third) * 0.5;
    const Vec3 mid_31 = (third + first) * 0.5;
    return {Triangle{first, mid_12, mid_31}, Triangle{mid_12, second, mid_23},
            Triangle{mid_31, mid_23, third}, Triangle{mid_23, mid_31, mid_12}};
  }

  bool reaches_in_front_of(const Plane& other) const {
    return other.height_of(corners[0]) > plane_thickness ||
           other.height_of(corners[1]) > plane_thickness ||
           other.height_of(corners[2]) > plane_thickness;
  }
};

struct Patch {
  Triangle triangle;
  Plane plane;
  Colour reflectance;
  Colour emission;
};

}  // namespace radiosity
