// The same simulation, done plainly by one thread in private memory, and without lists.
#pragma once

#include <vector>

#include "expansion.hpp"

namespace fmm {

struct Reference {
  std::vector<Particle> before_last_step;
  /// The leaf that each particle was in during the last step.
  std::vector<Square> last_leaves;
  std::vector<Particle> particles;

  /// The last step's field at one particle, summed over all the others. As in the method, softening
  /// applies only between leaves that touch.
  Vector direct_sum(std::size_t index, double softening) const;
};

Reference simulate_sequentially(const Parameters& parameters);

}  // namespace fmm
