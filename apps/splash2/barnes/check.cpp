#include "check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "deviation.hpp"
#include "reference.hpp"

namespace barnes {
namespace {

constexpr double agreement = 1e-11;
constexpr std::size_t sample_size = 512;

/// The worst relative difference in any quantity of any body.
double difference(std::span<const Body> found, std::span<const Body> expected) {
  particles::Deviation mass, position, velocity, acceleration, potential, cost;
  for (std::size_t index = 0; index < found.size(); ++index) {
    mass.add(found[index].mass, expected[index].mass);
    position.add(found[index].position, expected[index].position);
    velocity.add(found[index].velocity, expected[index].velocity);
    acceleration.add(found[index].acceleration, expected[index].acceleration);
    potential.add(found[index].potential, expected[index].potential);
    cost.add(static_cast<double>(found[index].cost), static_cast<double>(expected[index].cost));
  }
  return std::max({mass.worst(), position.worst(), velocity.worst(), acceleration.worst(),
                   potential.worst(), cost.worst()});
}

/// `sources` are the bodies where they stood when the last forces were computed.
double force_error(std::span<const Body> found, std::span<const Body> sources, double softening) {
  particles::Deviation acceleration;
  const std::size_t samples = std::min(sample_size, found.size());
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const std::size_t index = sample * found.size() / samples;
    acceleration.add(found[index].acceleration,
                     direct_sum(sources[index], sources, softening).acceleration);
  }
  return acceleration.overall();
}

/// The first term that the tree leaves out is of the second order in the tolerance. With a loose
/// tolerance or few bodies there is no limit: bodies may be attracted by their own cells.
double force_error_limit(const Parameters& parameters) {
  if (parameters.tolerance > 1 || parameters.bodies < 256) return HUGE_VAL;
  return 0.2 * parameters.tolerance * parameters.tolerance + 1e-10;
}

}  // namespace

int check(const Simulation& simulation, const splash::Options& options) {
  const Parameters& parameters = simulation.parameters;
  const Reference reference = simulate_sequentially(parameters);
  options.corrupt_if_asked(std::as_writable_bytes(simulation.bodies),
                           std::as_bytes(std::span(reference.before_last_step)));

  const TreeSize tree = simulation.last_tree;
  const double worst = difference(simulation.bodies, reference.bodies);
  const double error =
      force_error(simulation.bodies, reference.before_last_step, parameters.softening);
  const double limit = force_error_limit(parameters);
  return splash::verdict(
      tree == reference.last_tree && worst <= agreement && error <= limit,
      fmt::format("Last tree: {} cells and {} leaves (a sequential run has {} and {})\n"
                  "Largest difference from the sequential run: {:.2e} (limit {:.0e})\n"
                  "Acceleration error against direct sums: {:.2e} (limit {:.1e})",
                  tree.cells, tree.leaves, reference.last_tree.cells, reference.last_tree.leaves,
                  worst, agreement, error, limit));
}

}  // namespace barnes
