// The shared adaptive quadtree, and the part of it that one worker makes.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "edgedsm/edgedsm.hpp"
#include "expansion.hpp"
#include "pool.hpp"

namespace fmm {

inline constexpr int particles_per_leaf = 40;
inline constexpr int box_locks = 2048;

/// How much of a step's work on a box is done.
enum class Stage { built, costed, multipole_ready, local_ready };

struct Box;
using BoxList = std::span<Box* const>;

/// The boxes that act on a box, and how. Carrier, Greengard and Rokhlin call them U, V, W and X.
struct Lists {
  /// For a leaf: the leaves that touch it, and itself. Particle to particle.
  BoxList touching;
  /// Children of the parent's neighbours that do not touch it. Multipole to local.
  BoxList separated;
  /// For a leaf: smaller boxes that do not touch it, though their parents do. Multipole to
  /// particle.
  BoxList smaller;
  /// Larger leaves that have it in their `smaller`. Particle to local.
  BoxList larger;
};

struct Box {
  Square square;
  Box* parent;
  std::array<Box*, quadrants> children;
  bool is_leaf;
  /// Its particles or children have gone to another worker's box for the same square.
  bool discarded;
  /// Which of the hashed locks guards `stage` and, while trees are merged, its children.
  int lock;
  Stage stage;

  int count;
  std::array<Particle*, particles_per_leaf> slots;
  Lists lists;
  std::int64_t cost;
  std::int64_t subtree_cost;

  Multipole multipole;
  Local local;

  std::span<Particle* const> particles() const { return std::span(slots).first(count); }
};

/// Puts the deepest boxes first. If all workers keep to that order, none can wait for ever.
void sort_children_first(std::vector<Box*>& boxes);

/// Lives in shared memory.
struct Tree {
  /// Guarded by the first lock while trees are merged.
  Box* root = nullptr;
  std::array<edgedsm::Lock, box_locks> locks;
  /// Signalled when the stage of a box under the matching lock advances.
  std::array<edgedsm::Condition, box_locks> advanced;

  void announce(Box& box, Stage stage);
  void await(const Box& box, Stage stage);
};

/// The boxes that one worker has made in this step. The object is private; the boxes are shared.
class TreePart {
 public:
  TreePart(Tree& tree, int particles, int worker, int workers);

  /// Builds a tree of the worker's own particles, without locks, and merges it into the shared one.
  void build(const Grid& grid, std::span<Particle* const> own);
  /// Once all workers have built: those of its boxes that are in the shared tree, children first.
  std::vector<Box*> surviving_boxes() const;

 private:
  Box* make_box(const Square& square, Box* parent);
  void insert(Particle* particle, Box* top);
  void split(Box* leaf);
  void pour(Box* leaf, Box* into);
  void merge(Box* mine, Box* parent, Box*& slot);

  Tree& tree_;
  int worker_;
  int workers_;
  Grid grid_{};
  particles::Pool<Box> pool_;
  std::vector<Box*> boxes_;
};

}  // namespace fmm
