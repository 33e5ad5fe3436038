#include "check.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "deviation.hpp"
#include "reference.hpp"

namespace water {
namespace {

constexpr double longest_run_fs = 75;
constexpr double agreement = 1e-9;
constexpr double gradient_limit = 1e-5;
constexpr std::size_t sample_size = 32;

/// The worst difference in any quantity of any molecule. The integrator's entries from the second
/// on are all sums of forces, and are measured against the second.
double difference(std::span<const Molecule> found, std::span<const Molecule> expected, double box) {
  particles::Deviation position, velocity, acceleration, force;
  for (std::size_t number = 0; number < found.size(); ++number) {
    const Molecule& mine = found[number];
    const Molecule& theirs = expected[number];
    // Rounding may decide on which side of the box a molecule is.
    Vector image = mine.position()[oxygen] - theirs.position()[oxygen];
    for (double& component : image.components) component = box * std::round(component / box);
    position.add(mine.charge_site - image, theirs.charge_site);
    for (int atom = 0; atom < atoms; ++atom) {
      position.add(mine.position()[atom] - image, theirs.position()[atom]);
      velocity.add(mine.taylor[1][atom], theirs.taylor[1][atom]);
      force.add(mine.force[atom], theirs.force[atom]);
      const Vector& scale = theirs.taylor[2][atom];
      for (int entry = 2; entry <= highest_order; ++entry) {
        acceleration.add(scale + (mine.taylor[entry][atom] - theirs.taylor[entry][atom]), scale);
      }
    }
  }
  return std::max({position.worst(), velocity.worst(), acceleration.worst(), force.worst()});
}

double difference(const Report& found, const Report& expected) {
  particles::Deviation energies;
  for (const auto figure : {&Report::kinetic, &Report::intramolecular, &Report::intermolecular,
                            &Report::reaction, &Report::virial}) {
    energies.add(found.*figure, expected.*figure);
  }
  energies.add(found.temperature / kelvins, expected.temperature / kelvins);
  return energies.worst();
}

/// `sources` are the molecules where they stood when the last forces were computed.
double force_error(std::span<const Molecule> found, std::span<const Molecule> sources,
                   const PairModel& model) {
  particles::Deviation force;
  const std::size_t samples = std::min(sample_size, found.size());
  for (std::size_t sample = 0; sample < samples; ++sample) {
    const std::size_t number = sample * found.size() / samples;
    const PerAtom expected = forces_from_energy(sources, number, model);
    for (int atom = 0; atom < atoms; ++atom) force.add(found[number].force[atom], expected[atom]);
  }
  return force.worst();
}

}  // namespace

void require_checkable(const Parameters& parameters) {
  const auto most_steps = std::lround(longest_run_fs / parameters.time_step);
  if (parameters.steps <= most_steps) return;
  throw splash::InputError(
      fmt::format("--verify can follow at most {} fs of chaotic motion: use {} steps or fewer",
                  longest_run_fs, most_steps));
}

int check(const Simulation& simulation, const splash::Options& options) {
  const Parameters& parameters = simulation.parameters;
  std::vector<Molecule> found = simulation.layout->collect();
  if (found.empty()) return splash::verdict(false, "A molecule is lost, or is in the wrong cell");
  const Reference reference = simulate_sequentially(parameters, simulation.start);
  options.corrupt_if_asked(std::as_writable_bytes(std::span(found)),
                           std::as_bytes(std::span(reference.before_last_correction)));

  const double worst = std::max(difference(found, reference.molecules, parameters.box()),
                                difference(simulation.last_report, reference.last_report));
  const double error = force_error(found, reference.before_last_correction, PairModel(parameters));
  return splash::verdict(
      worst <= agreement && error <= gradient_limit,
      fmt::format("Largest difference from a sequential run: {:.2e} (limit {:.0e})\n"
                  "Force error against the energy's gradient: {:.2e} (limit {:.0e})",
                  worst, agreement, error, gradient_limit));
}

}  // namespace water
