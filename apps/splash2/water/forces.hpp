// The model of water: a flexible molecule, with point charges and short-range repulsion.
#pragma once

#include <algorithm>
#include <cmath>

#include "molecule.hpp"

namespace water {

/// Sums over the whole system, or a part of it.
struct Sums {
  double kinetic = 0;
  double intramolecular = 0;
  double intermolecular = 0;
  double reaction = 0;
  /// Separation times force, over all interactions.
  double virial = 0;

  Sums& operator+=(const Sums& other);
};

double internal_energy(const Molecule& molecule);
/// Replaces `molecule.force` with the forces of its own bonds. Returns their virial.
double set_internal_forces(Molecule& molecule);

/// How many of the nine pairs of charges in two molecules are within the cutoff.
enum class Contact { none, some, all };

/// The forces between molecules in a periodic cube.
class PairModel {
 public:
  explicit PairModel(const Parameters& parameters)
      : box_(parameters.box()), cutoff_(parameters.cutoff) {}

  /// Molecules whose oxygens are further apart than this have no contact.
  double reach() const { return cutoff_ + 2 * longest_bond; }

  bool within_reach(const Vector& oxygen_a, const Vector& oxygen_b) const {
    double distance_squared = 0;
    for (int axis = 0; axis < 3; ++axis) {
      const double direct = std::abs(oxygen_a[axis] - oxygen_b[axis]);
      const double shortest = std::min(direct, box_ - direct);
      distance_squared += shortest * shortest;
    }
    return distance_squared < reach() * reach();
  }

  Contact contact(const Molecule& first, const Molecule& second) const;
  /// The intermolecular and reaction energies.
  Sums energy(const Molecule& first, const Molecule& second, Contact contact) const;
  /// Adds the pair's forces to `on_first` and `on_second`. Returns their virial.
  double add_forces(const Molecule& first, const Molecule& second, PerAtom& on_first,
                    PerAtom& on_second) const;

 private:
  /// From the nearest image of `from` to `to`.
  Vector separation(const Vector& to, const Vector& from) const;

  double box_;
  double cutoff_;
};

}  // namespace water
