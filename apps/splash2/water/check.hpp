// `--verify`.
#pragma once

#include "harness.hpp"
#include "simulation.hpp"

namespace water {

/// Refuses a run so long that chaos would magnify rounding beyond the check's limit.
void require_checkable(const Parameters& parameters);

/// Compares every molecule with a sequential run, and some forces with the energy's gradient.
/// Returns the exit status.
int check(const Simulation& simulation, const splash::Options& options);

}  // namespace water
