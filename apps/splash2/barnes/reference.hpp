// The same simulation, done plainly by one thread in private memory.
#pragma once

#include <span>
#include <vector>

#include "simulation.hpp"

namespace barnes {

struct Reference {
  std::vector<Body> before_last_step;
  std::vector<Body> bodies;
  TreeSize last_tree;
};

Reference simulate_sequentially(const Parameters& parameters);

/// The field at `body`, which is one of `bodies`, with no tree at all.
Field direct_sum(const Body& body, std::span<const Body> bodies, double softening);

}  // namespace barnes
