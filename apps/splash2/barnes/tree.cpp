#include "tree.hpp"

#include <algorithm>

#include "hilbert.hpp"
#include "work.hpp"

namespace barnes {
namespace {

/// Sums the nodes below a leaf or cell.
class Moments {
 public:
  void add(const Node& part) {
    mass_ += part.mass;
    weighted_position_ += part.mass * part.position;
    cost_ += part.cost;
  }
  void store_in(Node& whole) const {
    whole.mass = mass_;
    whole.position = weighted_position_ / mass_;
    whole.cost = cost_;
  }

 private:
  double mass_ = 0;
  Vector weighted_position_{};
  std::int64_t cost_ = 0;
};

/// Passes along the tree, adding up costs, and enters only the nodes that reach into the zone.
struct ZoneSearch {
  particles::Run zone;
  std::int64_t cost_before = 0;
  std::vector<Body*> found;

  void visit(const TreeNode& node, particles::HilbertCurve<3> curve) {
    if (!zone.overlaps({cost_before, cost_before + node.cost})) {
      cost_before += node.cost;
    } else if (node.kind == Kind::leaf) {
      for (Body* body : static_cast<const Leaf&>(node).bodies()) {
        if (zone.contains(cost_before)) found.push_back(body);
        cost_before += body->cost;
      }
    } else {
      for (int turn = 0; turn < octants; ++turn) {
        const TreeNode* child = static_cast<const Cell&>(node).children[curve.child(turn)];
        if (child != nullptr) visit(*child, curve.within(turn));
      }
    }
  }
};

std::size_t share_of(double total, int workers) {
  // The pools grow as needed, so there is no call to reserve more than this at once.
  constexpr double most_at_once = 1 << 16;
  return static_cast<std::size_t>(std::min(total / workers, most_at_once));
}

}  // namespace

TreePart::TreePart(const Parameters& parameters, int worker, int workers)
    : worker_(worker),
      workers_(workers),
      leaf_pool_(share_of(parameters.bodies * parameters.leaves_per_body, workers), "leaves"),
      cell_pool_(
          share_of(parameters.bodies * parameters.leaves_per_body * parameters.cells_per_leaf,
                   workers),
          "cells") {}

void TreePart::begin(const Grid& grid) {
  grid_ = grid;
  leaf_pool_.reset();
  cell_pool_.reset();
  leaves_.clear();
  cells_.clear();
}

Cell* TreePart::make_cell(Cell* parent) {
  Cell* cell = new (cell_pool_.take()) Cell{};
  cell->kind = Kind::cell;
  cell->parent = parent;
  cell->level = parent != nullptr ? parent->level + 1 : 0;
  cell->owner = worker_;
  cell->lock = static_cast<int>((cells_.size() * workers_ + worker_) % cell_locks);
  particles::require_room_below(cell->level);
  return cells_.emplace_back(cell);
}

Leaf* TreePart::make_leaf(Cell* parent) {
  Leaf* leaf = new (leaf_pool_.take()) Leaf{};
  leaf->kind = Kind::leaf;
  leaf->parent = parent;
  leaf->level = parent->level + 1;
  leaf->owner = worker_;
  return leaves_.emplace_back(leaf);
}

TreeNode*& TreePart::slot_for(const Body& body, Cell& cell) const {
  return cell.children[grid_.locate(body.position).child_at(cell.level)];
}

void TreePart::insert(Body* body, Cell* top) {
  const auto point = grid_.locate(body->position);
  for (Cell* cell = top;;) {
    TreeNode*& slot = cell->children[point.child_at(cell->level)];
    if (slot == nullptr) slot = make_leaf(cell);
    if (slot->kind == Kind::leaf) {
      auto* leaf = static_cast<Leaf*>(slot);
      if (leaf->count < bodies_per_leaf) {
        leaf->slots[leaf->count++] = body;
        return;
      }
      slot = split(leaf);
    }
    cell = static_cast<Cell*>(slot);
  }
}

/// The leaf moves down a level and keeps its first body, so no node is ever left out of the tree.
Cell* TreePart::split(Leaf* full) {
  const auto bodies = full->slots;
  Cell* cell = make_cell(full->parent);
  full->parent = cell;
  full->level = cell->level + 1;
  full->count = 1;
  slot_for(*bodies.front(), *cell) = full;
  for (Body* body : std::span(bodies).subspan(1)) insert(body, cell);
  return cell;
}

void TreePart::announce(TreeNode& node) const {
  if (node.parent != nullptr && node.parent->owner != worker_) node.done.post();
}

void TreePart::compute_moments() {
  for (Leaf* leaf : leaves_) {
    // The order of arrival is a matter of chance, and would change how the sums are rounded.
    std::sort(leaf->slots.begin(), leaf->slots.begin() + leaf->count);
    Moments moments;
    for (const Body* body : leaf->bodies()) moments.add(*body);
    moments.store_in(*leaf);
    announce(*leaf);
  }
  // A cell is made after its parent, so taking the newest first cannot deadlock.
  for (auto newest = cells_.rbegin(); newest != cells_.rend(); ++newest) {
    Cell& cell = **newest;
    Moments moments;
    for (TreeNode* child : cell.children) {
      if (child == nullptr) continue;
      if (child->owner != worker_) child->done.wait();
      moments.add(*child);
    }
    moments.store_in(cell);
    announce(cell);
  }
}

std::vector<Body*> cost_zone(const Cell& root, int worker, int workers) {
  ZoneSearch search{particles::Run::part_of(root.cost, worker, workers)};
  search.visit(root, {});
  return std::move(search.found);
}

Field field_at(const Body& body, const Cell& root, double root_side, const Parameters& parameters) {
  const double tolerance_squared = parameters.tolerance * parameters.tolerance;
  const double softening_squared = parameters.softening * parameters.softening;
  struct Visit {
    const TreeNode* node;
    double side_squared;
  };
  std::array<Visit, octants*(particles::deepest_level + 1)> stack;
  std::size_t waiting = 0;
  stack[waiting++] = {&root, root_side * root_side};

  Field field;
  while (waiting > 0) {
    const auto [node, side_squared] = stack[--waiting];
    const Vector offset = node->position - body.position;
    if (side_squared <= tolerance_squared * squared(offset)) {
      field.add(node->mass, offset, softening_squared);
    } else if (node->kind == Kind::leaf) {
      for (const Body* other : static_cast<const Leaf*>(node)->bodies()) {
        if (other == &body) continue;
        field.add(other->mass, other->position - body.position, softening_squared);
      }
    } else {
      for (int octant = octants - 1; octant >= 0; --octant) {
        const TreeNode* child = static_cast<const Cell*>(node)->children[octant];
        stack[waiting] = {child, side_squared / 4};
        waiting += child != nullptr ? 1 : 0;
      }
    }
  }
  return field;
}

}  // namespace barnes
