// The initial state: a cubic lattice, with random momenta.
#pragma once

#include <span>
#include <vector>

#include "edgedsm/edgedsm.hpp"
#include "molecule.hpp"

namespace water {

/// Normally distributed stand-ins for `random.in`, the same in every run.
std::vector<double> generate_momenta(int molecules);

/// Lives in shared memory, so that each worker can make its own molecules.
class Start {
 public:
  /// `momenta` are x, y and z for each atom in turn, on any scale.
  Start(const Parameters& parameters, std::span<const double> momenta);

  Vector oxygen_position(int number) const;
  Molecule molecule(int number) const;

 private:
  int sites_per_side_ = 1;
  double spacing_;
  /// Velocities times the time step.
  edgedsm::Vector<PerAtom> moves_;
};

}  // namespace water
