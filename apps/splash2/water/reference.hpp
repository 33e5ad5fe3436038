// The same simulation, done plainly by one thread in private memory.
#pragma once

#include <span>
#include <vector>

#include "simulation.hpp"

namespace water {

struct Reference {
  /// As predicted in the last step: where the last forces were computed.
  std::vector<Molecule> before_last_correction;
  std::vector<Molecule> molecules;
  Report last_report;
};

Reference simulate_sequentially(const Parameters& parameters, const Start& start);

/// The forces on one molecule, found by moving its atoms a little and watching the energy. This
/// uses neither the formulas for the forces nor any search for neighbours.
PerAtom forces_from_energy(std::span<const Molecule> molecules, std::size_t number,
                           const PairModel& model);

}  // namespace water
