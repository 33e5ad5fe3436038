// The parallel simulation. Barnes and Barnes-Spatial differ only in their `TreeBuilder`.
#pragma once

#include <span>

#include "harness.hpp"
#include "tree.hpp"

namespace barnes {

/// A way to build the tree. The one object lives in shared memory.
class TreeBuilder {
 public:
  virtual ~TreeBuilder() = default;
  /// Every worker calls this, with its own bodies, and is given the root. It ends with a barrier.
  virtual Cell* build(splash::Team& team, int worker, std::span<Body* const> bodies,
                      TreePart& part) = 0;
};

struct TreeSize {
  int cells = 0;
  int leaves = 0;
  friend bool operator==(const TreeSize&, const TreeSize&) = default;
};

/// Worker 0's microseconds from the third step on.
struct PhaseTimes {
  std::int64_t tree = 0;
  std::int64_t partition = 0;
  std::int64_t forces = 0;
  std::int64_t rest = 0;
};

/// What the workers share.
struct Simulation {
  /// Makes the bodies.
  Simulation(const Parameters& chosen, int workers, TreeBuilder* tree_builder);

  const Parameters parameters;
  /// They never move in memory, whoever they belong to.
  const std::span<Body> bodies;
  TreeBuilder* const builder;
  splash::Team team;

  edgedsm::Lock lock;  ///< guards the next two
  Bounds bounds;
  TreeSize last_tree;

  PhaseTimes times;
};

/// One worker's part of the whole run.
void simulate(Simulation& simulation, int worker);

}  // namespace barnes
