#include "check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "deviation.hpp"
#include "reference.hpp"

namespace fmm {
namespace {

constexpr double agreement = 1e-9;
constexpr std::size_t sample_size = 512;

/// The worst relative difference in any quantity of any particle.
double difference(std::span<const Particle> found, std::span<const Particle> expected) {
  particles::Deviation charge, position, velocity, field;
  for (std::size_t index = 0; index < found.size(); ++index) {
    charge.add(found[index].charge, expected[index].charge);
    position.add(found[index].position, expected[index].position);
    velocity.add(found[index].velocity, expected[index].velocity);
    field.add(found[index].acceleration, expected[index].acceleration);
    field.add(found[index].field, expected[index].field);
  }
  return std::max({charge.worst(), position.worst(), velocity.worst(), field.worst()});
}

double field_error(std::span<const Particle> found, const Reference& reference, double softening) {
  particles::Deviation field;
  const std::size_t samples = std::min(sample_size, found.size());
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const std::size_t index = sample * found.size() / samples;
    field.add(found[index].field, reference.direct_sum(index, softening));
  }
  return field.worst();
}

}  // namespace

int check(const Simulation& simulation, const splash::Options& options) {
  const Parameters& parameters = simulation.parameters;
  const Reference reference = simulate_sequentially(parameters);
  options.corrupt_if_asked(std::as_writable_bytes(simulation.particles),
                           std::as_bytes(std::span(reference.before_last_step)));

  const double worst = difference(simulation.particles, reference.particles);
  const double error = field_error(simulation.particles, reference, parameters.softening);
  return splash::verdict(
      worst <= agreement && error <= parameters.precision,
      fmt::format("Largest difference from a sequential run: {:.2e} (limit {:.0e})\n"
                  "Largest field error against direct sums: {:.2e} (limit {:.1e})",
                  worst, agreement, error, parameters.precision));
}

}  // namespace fmm
