#include "reference.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace water {
namespace {

/// Calls `visit` once with each pair within reach. The molecules are sorted afresh into bins so
/// wide that only adjacent ones matter.
template <class Visit>
void for_each_pair(std::vector<Molecule>& molecules, const PairModel& model, double box,
                   Visit visit) {
  const int fitting = static_cast<int>(box / model.reach());
  const int side = fitting >= 3 ? fitting : 1;
  const auto bin_at = [&](const Vector& position, int neighbour) {
    int bin = 0;
    for (int axis = 0; axis < 3; ++axis, neighbour /= 3) {
      const int layer = static_cast<int>(std::floor(position[axis] / box * side));
      bin = bin * side + (layer + neighbour % 3 - 1 + 2 * side) % side;
    }
    return bin;
  };
  constexpr int itself = 13;
  std::vector<std::vector<std::pair<Vector, Molecule*>>> bins(side * side * side);
  for (Molecule& molecule : molecules) {
    const Vector& centre = molecule.position()[oxygen];
    const int bin = bin_at(centre, itself);
    for (int neighbour = 0; neighbour < (side == 1 ? 1 : 27); ++neighbour) {
      for (const auto& [position, earlier] : bins[bin_at(centre, neighbour)]) {
        if (model.within_reach(centre, position)) visit(molecule, *earlier);
      }
    }
    bins[bin].emplace_back(centre, &molecule);
  }
}

/// Returns the virial.
double compute_forces(std::vector<Molecule>& molecules, const PairModel& model, double box) {
  double virial = 0;
  for (Molecule& molecule : molecules) virial += set_internal_forces(molecule);
  for_each_pair(molecules, model, box, [&](Molecule& first, Molecule& second) {
    virial += model.add_forces(first, second, first.force, second.force);
  });
  return virial;
}

Sums potential_energy(std::vector<Molecule>& molecules, const PairModel& model, double box) {
  Sums sums;
  for (const Molecule& molecule : molecules) sums.intramolecular += internal_energy(molecule);
  for_each_pair(molecules, model, box, [&](const Molecule& first, const Molecule& second) {
    sums += model.energy(first, second, model.contact(first, second));
  });
  return sums;
}

void require_intact(bool intact) {
  if (!intact) throw std::runtime_error("a molecule flew apart in the sequential run");
}

}  // namespace

Reference simulate_sequentially(const Parameters& parameters, const Start& start) {
  const PairModel model(parameters);
  const double box = parameters.box();
  Reference reference;
  std::vector<Molecule>& molecules = reference.molecules;
  molecules.reserve(parameters.molecules);
  for (int number = 0; number < parameters.molecules; ++number) {
    molecules.push_back(start.molecule(number));
  }
  compute_forces(molecules, model, box);
  for (Molecule& molecule : molecules) seed_acceleration(molecule, parameters.time_step);

  Sums all_steps;
  for (int step = 1; step <= parameters.steps; ++step) {
    for (Molecule& molecule : molecules) require_intact(predict(molecule, parameters.order));
    Sums sums{.virial = compute_forces(molecules, model, box)};
    if (step == parameters.steps) reference.before_last_correction = molecules;
    for (Molecule& molecule : molecules) {
      require_intact(correct(molecule, parameters, box));
      sums.kinetic += kinetic_energy(molecule, parameters.time_step);
    }
    all_steps += sums;
    if (parameters.reports_after(step)) {
      sums += potential_energy(molecules, model, box);
      reference.last_report = Report::of(sums, all_steps, step, parameters.molecules);
    }
  }
  return reference;
}

PerAtom forces_from_energy(std::span<const Molecule> molecules, std::size_t number,
                           const PairModel& model) {
  // The energy jumps where a contact changes, so each contact is held as it is.
  std::vector<std::pair<const Molecule*, Contact>> partners;
  for (const Molecule& other : molecules) {
    const Contact contact = model.contact(molecules[number], other);
    if (&other != &molecules[number] && contact != Contact::none) {
      partners.emplace_back(&other, contact);
    }
  }
  const auto energy_with = [&](int atom, int axis, double nudge) {
    Molecule moved = molecules[number];
    moved.taylor[0][atom][axis] += nudge;
    moved.place_charge();
    Sums sums;
    for (const auto& [other, contact] : partners) sums += model.energy(moved, *other, contact);
    return internal_energy(moved) + sums.intermolecular + sums.reaction;
  };
  constexpr double nudge = 1e-6;
  PerAtom force;
  for (int atom = 0; atom < atoms; ++atom) {
    for (int axis = 0; axis < 3; ++axis) {
      force[atom][axis] =
          (energy_with(atom, axis, -nudge) - energy_with(atom, axis, nudge)) / (2 * nudge);
    }
  }
  return force;
}

}  // namespace water
