// A parallel prefix sum over the workers' histograms, which tells each where its keys belong.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "edgedsm/edgedsm.hpp"

namespace splash::radix {

using Count = std::uint32_t;

/// A view of a binary tree in shared memory, with a leaf for each worker. The children of node n
/// are 2n and 2n + 1. A node belongs to the last of the workers under it, so a worker's nodes form
/// a chain of right children that ends in its leaf.
class HistogramTree {
 public:
  /// A worker's nodes, from the top down.
  using Chain = std::vector<int>;

  HistogramTree(int workers, std::int64_t radix);

  Chain chain_of(int worker) const;
  /// Touches the chain's nodes, which makes this node their home.
  void claim(const Chain& chain) const;

  /// How many keys under `node` have each digit. A worker fills in its leaf's.
  std::span<Count> counts(int node) const { return {cells_ + node * node_stride_, radix_}; }
  /// Where the first such key goes. After both passes, a worker reads its leaf's.
  std::span<Count> starts(int node) const { return {counts(node).data() + radix_, radix_}; }

  /// Every worker makes both passes, with a barrier between them.
  void sum_upwards(const Chain& chain) const;
  void place_downwards(const Chain& chain) const;

 private:
  static constexpr int root = 1;

  int workers_;
  std::size_t radix_;
  std::int64_t node_stride_;
  Count* cells_;
  /// Posted for a left child: going up when its counts are ready, going down when its starts are.
  edgedsm::Semaphore* ready_;
};

}  // namespace splash::radix
