#include "molecule.hpp"

#include <cmath>

namespace water {
namespace {

/// Gear's corrections for a second-order equation. The first row is for order 2.
constexpr std::array<std::array<double, highest_order + 1>, highest_order - 1> corrections{{
    {0, 1, 1},
    {1. / 6, 5. / 6, 1, 1. / 3},
    {19. / 120, 3. / 4, 1, 1. / 2, 1. / 12},
    {3. / 20, 251. / 360, 1, 11. / 18, 1. / 6, 1. / 60},
    {863. / 6048, 665. / 1008, 1, 25. / 36, 35. / 144, 1. / 24, 1. / 360},
    {1925. / 14112, 19087. / 30240, 1, 137. / 180, 5. / 16, 17. / 240, 1. / 120, 1. / 2520},
}};

Vector scaled_acceleration(const Molecule& molecule, int atom, double time_step) {
  return time_step * time_step / (2 * masses[atom]) * molecule.force[atom];
}

/// False too if any position is not a number.
bool is_intact(const Molecule& molecule, const Vector& oxygen_before) {
  const PerAtom& position = molecule.position();
  const auto holds = [&](int atom) {
    return squared(position[atom] - position[oxygen]) < longest_bond * longest_bond;
  };
  return holds(hydrogens[0]) && holds(hydrogens[1]) &&
         squared(position[oxygen] - oxygen_before) < longest_move * longest_move;
}

}  // namespace

void Molecule::place_charge() {
  charge_site = {};
  for (int atom = 0; atom < atoms; ++atom) charge_site += site_weights[atom] * position()[atom];
}

void seed_acceleration(Molecule& molecule, double time_step) {
  for (int atom = 0; atom < atoms; ++atom) {
    molecule.taylor[2][atom] = scaled_acceleration(molecule, atom, time_step);
  }
}

bool predict(Molecule& molecule, int order) {
  const Vector oxygen_before = molecule.position()[oxygen];
  // Repeated addition multiplies by Pascal's triangle.
  for (int lowest = 0; lowest < order; ++lowest) {
    for (int entry = order - 1; entry >= lowest; --entry) {
      for (int atom = 0; atom < atoms; ++atom) {
        molecule.taylor[entry][atom] += molecule.taylor[entry + 1][atom];
      }
    }
  }
  molecule.place_charge();
  return is_intact(molecule, oxygen_before);
}

bool correct(Molecule& molecule, const Parameters& parameters, double box) {
  const Vector oxygen_before = molecule.position()[oxygen];
  for (int atom = 0; atom < atoms; ++atom) {
    const Vector error =
        scaled_acceleration(molecule, atom, parameters.time_step) - molecule.taylor[2][atom];
    for (int entry = 0; entry <= parameters.order; ++entry) {
      molecule.taylor[entry][atom] += corrections[parameters.order - 2][entry] * error;
    }
  }
  if (!is_intact(molecule, oxygen_before)) return false;

  Vector shift;
  for (int axis = 0; axis < 3; ++axis) {
    shift[axis] = box * std::floor(molecule.position()[oxygen][axis] / box);
  }
  for (Vector& position : molecule.taylor[0]) position -= shift;
  molecule.place_charge();
  return true;
}

double kinetic_energy(const Molecule& molecule, double time_step) {
  double energy = 0;
  for (int atom = 0; atom < atoms; ++atom) {
    energy += masses[atom] / 2 * squared(molecule.taylor[1][atom] / time_step);
  }
  return energy;
}

}  // namespace water
