#include "tree.hpp"

namespace fmm {

void sort_children_first(std::vector<Box*>& boxes) {
  // Within a level the order is kept, so that neighbours stay together.
  std::array<std::vector<Box*>, particles::deepest_level + 1> by_height;
  for (Box* box : boxes) by_height[particles::deepest_level - box->square.level].push_back(box);
  boxes.clear();
  for (const std::vector<Box*>& level : by_height) {
    boxes.insert(boxes.end(), level.begin(), level.end());
  }
}

void Tree::announce(Box& box, Stage stage) {
  const edgedsm::Guard guard(locks[box.lock]);
  box.stage = stage;
  advanced[box.lock].broadcast();
}

void Tree::await(const Box& box, Stage stage) {
  const edgedsm::Guard guard(locks[box.lock]);
  advanced[box.lock].wait(locks[box.lock], [&] { return box.stage >= stage; });
}

TreePart::TreePart(Tree& tree, int particles, int worker, int workers)
    : tree_(tree),
      worker_(worker),
      workers_(workers),
      pool_(4 * (particles / workers) / particles_per_leaf, "boxes") {}

void TreePart::build(const Grid& grid, std::span<Particle* const> own) {
  grid_ = grid;
  pool_.reset();
  boxes_.clear();
  if (own.empty()) return;
  Box* root = make_box(Square::root(grid), nullptr);
  for (Particle* particle : own) insert(particle, root);
  merge(root, nullptr, tree_.root);
}

std::vector<Box*> TreePart::surviving_boxes() const {
  std::vector<Box*> survivors = boxes_;
  std::erase_if(survivors, [](const Box* box) { return box->discarded; });
  sort_children_first(survivors);
  return survivors;
}

Box* TreePart::make_box(const Square& square, Box* parent) {
  const auto lock = static_cast<int>((boxes_.size() * workers_ + worker_) % box_locks);
  return boxes_.emplace_back(
      new (pool_.take()) Box{.square = square, .parent = parent, .is_leaf = true, .lock = lock});
}

void TreePart::insert(Particle* particle, Box* top) {
  const auto point = grid_.locate(particle->position);
  Box* box = top;
  while (!box->is_leaf || box->count == particles_per_leaf) {
    if (box->is_leaf) split(box);
    const int quadrant = point.child_at(box->square.level);
    Box*& child = box->children[quadrant];
    if (child == nullptr) child = make_box(box->square.child(quadrant), box);
    box = child;
  }
  box->slots[box->count++] = particle;
}

void TreePart::split(Box* leaf) {
  particles::require_room_below(leaf->square.level);
  leaf->is_leaf = false;
  for (Particle* particle : leaf->particles()) insert(particle, leaf);
  leaf->count = 0;
}

void TreePart::pour(Box* leaf, Box* into) {
  for (Particle* particle : leaf->particles()) insert(particle, into);
  leaf->discarded = true;
}

/// Merges `mine`, which no other worker can reach, into `slot` of the shared tree. A leaf there is
/// replaced under its parent's lock. A box with children stays, and its own lock takes over.
void TreePart::merge(Box* mine, Box* parent, Box*& slot) {
  Box* theirs = nullptr;
  {
    const edgedsm::Guard guard(tree_.locks[parent != nullptr ? parent->lock : 0]);
    theirs = slot;
    if (theirs == nullptr || theirs->is_leaf) {
      if (theirs != nullptr) pour(theirs, mine);
      mine->parent = parent;
      slot = mine;
      return;
    }
  }
  if (mine->is_leaf) split(mine);
  mine->discarded = true;
  for (int quadrant = 0; quadrant < quadrants; ++quadrant) {
    Box* child = mine->children[quadrant];
    if (child != nullptr) merge(child, theirs, theirs->children[quadrant]);
  }
}

}  // namespace fmm
