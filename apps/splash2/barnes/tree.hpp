// The shared octree, and the part of it that one worker makes.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "bodies.hpp"
#include "edgedsm/edgedsm.hpp"
#include "grid.hpp"
#include "pool.hpp"

namespace barnes {

using Bounds = particles::Bounds<3>;
using Grid = particles::Grid<3>;

inline constexpr int octants = 8;
inline constexpr int bodies_per_leaf = 10;
inline constexpr int cell_locks = 2048;

struct Cell;

struct TreeNode : Node {
  Cell* parent;
  int level;
  /// The worker from whose pool it came, and which computes its moments.
  int owner;
  /// Posted when the moments are ready, if the parent has another owner.
  edgedsm::Semaphore done;
};

struct Leaf : TreeNode {
  int count;
  std::array<Body*, bodies_per_leaf> slots;

  std::span<Body* const> bodies() const { return std::span(slots).first(count); }
};

struct Cell : TreeNode {
  /// Which of the hashed locks guards `children`.
  int lock;
  std::array<TreeNode*, octants> children;
};

/// The nodes that one worker has made in this step. The object is private; the nodes are shared.
class TreePart {
 public:
  TreePart(const Parameters& parameters, int worker, int workers);

  /// Forgets the last step's nodes.
  void begin(const Grid& grid);
  const Grid& grid() const { return grid_; }

  /// An empty cell, for the caller to hook in. The root has no parent.
  Cell* make_cell(Cell* parent);
  /// Puts `body` somewhere below `top`, in whichever octant it belongs to. The caller sees to it
  /// that no other worker is using that octant.
  void insert(Body* body, Cell* top);

  /// Sets the mass, centre and cost of these nodes, waiting for other workers' nodes below them.
  void compute_moments();

  int cells() const { return static_cast<int>(cells_.size()); }
  int leaves() const { return static_cast<int>(leaves_.size()); }

 private:
  Leaf* make_leaf(Cell* parent);
  Cell* split(Leaf* full);
  TreeNode*& slot_for(const Body& body, Cell& cell) const;
  void announce(TreeNode& node) const;

  int worker_;
  int workers_;
  Grid grid_{};
  particles::Pool<Leaf> leaf_pool_;
  particles::Pool<Cell> cell_pool_;
  std::vector<Leaf*> leaves_;
  std::vector<Cell*> cells_;
};

/// Cuts the tree's bodies, in Hilbert order, into runs of equal cost, and returns one worker's run.
std::vector<Body*> cost_zone(const Cell& root, int worker, int workers);

/// The field at `body`, by Barnes and Hut's walk.
Field field_at(const Body& body, const Cell& root, double root_side, const Parameters& parameters);

}  // namespace barnes
