// Star clusters: the initial conditions of Barnes and FMM.
#pragma once

#include <cmath>
#include <cstddef>
#include <span>

#include "vector.hpp"

namespace particles {

/// Draws stars. `Uniform` is a callable that yields numbers from 0 to 1.
template <int Dimensions, class Uniform>
class ClusterSampler {
 public:
  using Point = Vector<Dimensions>;

  /// `scale` is the Plummer radius.
  ClusterSampler(Uniform uniform, double scale) : uniform_(uniform), scale_(scale) {}

  /// A distance from the centre of a Plummer model, in units of `scale`, without the far tail.
  double plummer_radius() {
    while (true) {
      const double radius = 1 / std::sqrt(std::pow(between(0, 0.999), -2.0 / 3) - 1);
      if (radius <= 9) return radius;
    }
  }

  Point position_at(double radius) { return on_sphere(scale_ * radius); }

  /// Von Neumann's rejection method, applied to the model's distribution of speeds.
  Point velocity_at(double radius) {
    while (true) {
      const double fraction = between(0, 1);  // of the escape speed
      const double height = between(0, 0.1);
      if (height > fraction * fraction * std::pow(1 - fraction * fraction, 3.5)) continue;
      return on_sphere(std::sqrt(2 / scale_) * fraction / std::pow(1 + radius * radius, 0.25));
    }
  }

  Point in_unit_ball() {
    Point point;
    do {
      for (double& component : point.components) component = between(-1, 1);
    } while (squared(point) > 1 || squared(point) == 0);
    return point;
  }

 private:
  double between(double low, double high) { return low + (high - low) * uniform_(); }

  Point on_sphere(double radius) {
    const Point direction = in_unit_ball();
    return radius / length(direction) * direction;
  }

  Uniform uniform_;
  double scale_;
};

/// Fills the rest of `stars` with copies of the first `originals`, moved by `shift` on each axis.
template <class Star>
void copy_cluster(std::span<Star> stars, std::size_t originals, double shift) {
  for (std::size_t index = originals; index < stars.size(); ++index) {
    stars[index] = stars[index - originals];
    for (double& component : stars[index].position.components) component += shift;
  }
}

/// Subtracts the mean position and the mean velocity.
template <class Star>
void move_to_rest_frame(std::span<Star> stars) {
  decltype(Star::position) position_sum{};
  decltype(Star::velocity) velocity_sum{};
  for (const Star& star : stars) {
    position_sum += star.position;
    velocity_sum += star.velocity;
  }
  for (Star& star : stars) {
    star.position -= position_sum / static_cast<double>(stars.size());
    star.velocity -= velocity_sum / static_cast<double>(stars.size());
  }
}

}  // namespace particles
