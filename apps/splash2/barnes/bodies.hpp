// Bodies, and the laws that they obey.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "parameters.hpp"
#include "vector.hpp"

namespace barnes {

using Vector = particles::Vector<3>;

enum class Kind : std::int16_t { body, leaf, cell };

/// Anything that attracts: a body, or a part of the tree taken as a point.
struct Node {
  Kind kind;
  double mass;
  Vector position;
  /// How many interactions its bodies needed in the last step.
  std::int64_t cost;
};

struct Body : Node {
  Vector velocity;
  Vector acceleration;
  double potential;
};

/// The gravity at one point, summed over its sources.
struct Field {
  Vector acceleration{};
  double potential = 0;
  std::int64_t interactions = 0;

  /// Adds a point mass that lies at `offset`.
  void add(double mass, const Vector& offset, double softening_squared) {
    const double inverse_squared = 1 / (squared(offset) + softening_squared);
    const double depth = mass * std::sqrt(inverse_squared);
    potential -= depth;
    acceleration += depth * inverse_squared * offset;
    ++interactions;
  }
};

/// Two equal Plummer spheres, a little apart.
std::vector<Body> make_bodies(const Parameters& parameters);

/// Gives a body its new field. `advance` had to guess the velocity from the old acceleration alone:
/// this corrects the guess, which completes a step of velocity Verlet.
void accelerate(Body& body, const Field& field, int step, double time_step);
void advance(Body& body, double time_step);

}  // namespace barnes
