#include "bodies.hpp"

#include <numbers>

#include "cluster.hpp"

namespace barnes {
namespace {

/// The original's generator, whose first number is the seed itself.
struct Congruential {
  static constexpr std::int64_t modulus = std::int64_t{1} << 31;
  std::int64_t state;

  double operator()() {
    const double uniform = static_cast<double>(state) / modulus;
    state = (1103515245 * state + 12345) % modulus;
    return uniform;
  }
};

}  // namespace

std::vector<Body> make_bodies(const Parameters& parameters) {
  constexpr double plummer_radius = 9 * std::numbers::pi / 16;
  constexpr double separation = 4;
  particles::ClusterSampler<3, Congruential> sampler({parameters.seed}, plummer_radius);

  std::vector<Body> bodies(parameters.bodies);
  const std::size_t half = (bodies.size() + 1) / 2;
  for (Body& body : std::span(bodies).first(half)) {
    const double radius = sampler.plummer_radius();
    body.kind = Kind::body;
    body.mass = 1.0 / parameters.bodies;
    body.position = sampler.position_at(radius);
    body.velocity = sampler.velocity_at(radius);
  }
  particles::copy_cluster(std::span(bodies), half, separation);
  particles::move_to_rest_frame(std::span(bodies));
  return bodies;
}

void accelerate(Body& body, const Field& field, int step, double time_step) {
  if (step > 0) body.velocity += time_step / 2 * (field.acceleration - body.acceleration);
  body.acceleration = field.acceleration;
  body.potential = field.potential;
}

void advance(Body& body, double time_step) {
  const Vector half_kick = time_step / 2 * body.acceleration;
  body.velocity += half_kick;
  body.position += time_step * body.velocity;
  body.velocity += half_kick;
}

}  // namespace barnes
