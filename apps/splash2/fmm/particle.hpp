// Particles in the plane, which attract each other with a force of 1/r.
#pragma once

#include <vector>

#include "parameters.hpp"
#include "vector.hpp"

namespace fmm {

using Vector = particles::Vector<2>;

struct Particle {
  /// Equal to its mass, so the field is also its acceleration.
  double charge;
  Vector position;
  Vector velocity;
  Vector acceleration;
  /// Gathered in the course of a step.
  Vector field;
};

/// The field of `source` at `point`.
inline Vector direct_field(const Particle& source, const Vector& point, double softening) {
  const Vector offset = source.position - point;
  return source.charge / (squared(offset) + softening * softening) * offset;
}

std::vector<Particle> make_particles(const Parameters& parameters);

/// Velocity Verlet: completes the last step's velocity with the new field, and moves on.
void advance(Particle& particle, int step, double time_step);

}  // namespace fmm
