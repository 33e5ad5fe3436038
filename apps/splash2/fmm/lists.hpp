// Interaction lists, what they cost, and the cost zones that follow from that.
#pragma once

#include <vector>

#include "tree.hpp"

namespace fmm {

/// Private to a worker; the lists that it makes are shared.
class ListMaker {
 public:
  /// Forgets the last step's lists.
  void reset() { pool_.reset(); }
  Lists make(const Box& box, Box& root);

 private:
  void classify(const Box& box, Box& other);
  void classify_children(const Box& box, const Box& other);
  BoxList publish(std::vector<Box*>& list);

  particles::Pool<Box*> pool_{std::size_t{1} << 15, "lists"};
  std::vector<Box*> touching_, separated_, smaller_, larger_;
};

/// The work that a box brings its owner, in rough floating-point operations.
std::int64_t estimate_cost(const Box& box, int terms);

/// Cuts the boxes, in Hilbert order, into runs of equal cost. Returns one worker's, children first.
std::vector<Box*> cost_zone(Box& root, int worker, int workers);

}  // namespace fmm
