// `--verify`.
#pragma once

#include "harness.hpp"
#include "simulation.hpp"

namespace fmm {

/// Compares every particle with a sequential run, and some with direct sums. Returns the exit
/// status.
int check(const Simulation& simulation, const splash::Options& options);

}  // namespace fmm
