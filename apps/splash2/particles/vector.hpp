// Vectors in the plane and in space.
#pragma once

#include <array>
#include <cmath>

namespace particles {

template <int Dimensions>
struct Vector {
  std::array<double, Dimensions> components;

  static Vector filled(double value) {
    Vector result;
    result.components.fill(value);
    return result;
  }

  double& operator[](int axis) { return components[axis]; }
  double operator[](int axis) const { return components[axis]; }

  Vector& operator+=(const Vector& other) {
    for (int axis = 0; axis < Dimensions; ++axis) components[axis] += other[axis];
    return *this;
  }
  Vector& operator-=(const Vector& other) {
    for (int axis = 0; axis < Dimensions; ++axis) components[axis] -= other[axis];
    return *this;
  }
  Vector& operator*=(double factor) {
    for (double& component : components) component *= factor;
    return *this;
  }

  friend Vector operator+(Vector left, const Vector& right) { return left += right; }
  friend Vector operator-(Vector left, const Vector& right) { return left -= right; }
  friend Vector operator*(double factor, Vector vector) { return vector *= factor; }
  friend Vector operator/(Vector vector, double divisor) { return vector *= 1 / divisor; }

  friend double dot(const Vector& left, const Vector& right) {
    double sum = left[0] * right[0];
    for (int axis = 1; axis < Dimensions; ++axis) sum += left[axis] * right[axis];
    return sum;
  }
  friend double squared(const Vector& vector) { return dot(vector, vector); }
  friend double length(const Vector& vector) { return std::sqrt(squared(vector)); }
};

}  // namespace particles
