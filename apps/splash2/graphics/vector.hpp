// Points, directions and colours, and the boxes that hold them.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

namespace graphics {

template <class Real>
struct Vector {
  Real axes[3];

  constexpr Real& operator[](int axis) { return axes[axis]; }
  constexpr Real operator[](int axis) const { return axes[axis]; }
  constexpr Vector& operator+=(const Vector& other) { return *this = *this + other; }

  friend constexpr bool operator==(const Vector&, const Vector&) = default;
  friend constexpr Vector operator-(const Vector& v) { return {-v[0], -v[1], -v[2]}; }
  friend constexpr Vector operator+(const Vector& u, const Vector& v) {
    return {u[0] + v[0], u[1] + v[1], u[2] + v[2]};
  }
  friend constexpr Vector operator-(const Vector& u, const Vector& v) {
    return {u[0] - v[0], u[1] - v[1], u[2] - v[2]};
  }
  /// Component by component, as when a colour filters light.
  friend constexpr Vector operator*(const Vector& u, const Vector& v) {
    return {u[0] * v[0], u[1] * v[1], u[2] * v[2]};
  }
  friend constexpr Vector operator*(const Vector& v, Real scale) {
    return {v[0] * scale, v[1] * scale, v[2] * scale};
  }

  friend constexpr Real dot(const Vector& u, const Vector& v) {
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
  }
  friend constexpr Vector cross(const Vector& u, const Vector& v) {
    return {u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]};
  }
  friend Real length(const Vector& v) { return std::sqrt(dot(v, v)); }
  /// The zero vector stays as it is.
  friend Vector unit(const Vector& v) {
    const Real size = length(v);
    return size > 0 ? v * (1 / size) : v;
  }
  friend Vector magnitudes(const Vector& v) {
    return {std::abs(v[0]), std::abs(v[1]), std::abs(v[2])};
  }
};

using Vec3 = Vector<double>;
using Colour = Vector<double>;

constexpr Vec3 all_axes(double value) { return {value, value, value}; }

/// Aligned with the axes, and empty to begin with.
struct Box {
  Vec3 low = all_axes(std::numeric_limits<double>::infinity());
  Vec3 high = all_axes(-std::numeric_limits<double>::infinity());

  void include(const Box& other) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::min(low[axis], other.low[axis]);
      high[axis] = std::max(high[axis], other.high[axis]);
    }
  }
  void clip_to(const Box& other) {
    for (int axis = 0; axis < 3; ++axis) {
      low[axis] = std::clamp(low[axis], other.low[axis], other.high[axis]);
      high[axis] = std::clamp(high[axis], other.low[axis], other.high[axis]);
    }
  }
  Box padded(double margin) const { return {low - all_axes(margin), high + all_axes(margin)}; }
};

}  // namespace graphics
