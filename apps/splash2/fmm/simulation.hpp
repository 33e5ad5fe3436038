// The parallel simulation.
#pragma once

#include <span>

#include "harness.hpp"
#include "tree.hpp"

namespace fmm {

/// One worker's microseconds from the third step on.
struct PhaseTimes {
  std::int64_t tree = 0;
  std::int64_t lists = 0;
  std::int64_t partition = 0;
  /// Upward and downward, with the move.
  std::int64_t passes = 0;
  std::int64_t interactions = 0;
  std::int64_t barriers = 0;

  std::int64_t total() const { return tree + lists + partition + passes + interactions + barriers; }
};

/// What the workers share.
struct Simulation {
  /// Makes the particles.
  Simulation(const Parameters& chosen, int workers);

  const Parameters parameters;
  /// They never move in memory, whoever they belong to.
  const std::span<Particle> particles;
  splash::Team team;
  edgedsm::Vector<PhaseTimes> times;

  edgedsm::Lock bounds_lock;
  Bounds bounds;
  Tree tree;
};

/// One worker's part of the whole run.
void simulate(Simulation& simulation, int worker);

}  // namespace fmm
