#include "lists.hpp"

#include <algorithm>

#include "hilbert.hpp"
#include "work.hpp"

namespace fmm {
namespace {

/// Passes along the tree, adding up costs, and enters only the boxes that reach into the zone.
struct ZoneSearch {
  particles::Run zone;
  std::int64_t cost_before = 0;
  std::vector<Box*> found;

  void visit(Box& box, particles::HilbertCurve<2> curve) {
    if (!zone.overlaps({cost_before, cost_before + box.subtree_cost})) {
      cost_before += box.subtree_cost;
      return;
    }
    for (int turn = 0; turn < quadrants; ++turn) {
      // A box goes in the middle of its children, and so to a worker that has some of them.
      if (turn == quadrants / 2) {
        if (zone.contains(cost_before)) found.push_back(&box);
        cost_before += box.cost;
      }
      if (Box* child = box.children[curve.child(turn)]) visit(*child, curve.within(turn));
    }
  }
};

std::int64_t count_particles(BoxList leaves) {
  std::int64_t count = 0;
  for (const Box* leaf : leaves) count += leaf->count;
  return count;
}

}  // namespace

Lists ListMaker::make(const Box& box, Box& root) {
  classify(box, root);
  return {publish(touching_), publish(separated_), publish(smaller_), publish(larger_)};
}

void ListMaker::classify(const Box& box, Box& other) {
  const int finer_by = other.square.level - box.square.level;
  if (!other.square.touches(box.square)) {
    if (finer_by > 0) {
      smaller_.push_back(&other);
    } else if (finer_by == 0) {
      separated_.push_back(&other);
    } else if (!other.square.touches(box.parent->square)) {
      // An ancestor of the box deals with it.
    } else if (other.is_leaf) {
      larger_.push_back(&other);
    } else {
      classify_children(box, other);
    }
  } else if (other.is_leaf) {
    if (box.is_leaf) touching_.push_back(&other);
  } else if (box.is_leaf || finer_by < 0) {
    classify_children(box, other);
  }
}

void ListMaker::classify_children(const Box& box, const Box& other) {
  for (Box* child : other.children) {
    if (child != nullptr) classify(box, *child);
  }
}

BoxList ListMaker::publish(std::vector<Box*>& list) {
  const std::span<Box*> shared(pool_.take(list.size()), list.size());
  std::copy(list.begin(), list.end(), shared.begin());
  list.clear();
  return shared;
}

std::int64_t estimate_cost(const Box& box, int terms) {
  constexpr std::int64_t per_pair = 12;
  const std::int64_t per_series = 16 * terms;
  const std::int64_t per_translation = 4 * terms * terms + 2 * per_series;
  const Lists& lists = box.lists;
  // The extra twos are the upward and downward passes.
  return per_pair * box.count * count_particles(lists.touching) +
         per_translation * (std::ssize(lists.separated) + 2) +
         per_series * (box.count * (std::ssize(lists.smaller) + 2) + count_particles(lists.larger));
}

std::vector<Box*> cost_zone(Box& root, int worker, int workers) {
  ZoneSearch search{particles::Run::part_of(root.subtree_cost, worker, workers)};
  search.visit(root, {});
  sort_children_first(search.found);
  return std::move(search.found);
}

}  // namespace fmm
