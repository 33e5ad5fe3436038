#include "reference.hpp"

#include <utility>

namespace barnes {
namespace {

/// A tree made from the top down, by sorting bodies into octants. Its sums are taken in the same
/// order as the parallel tree's, so that rounding cannot make the two runs drift apart.
class PlainTree {
 public:
  PlainTree(std::vector<Body>& bodies, const Parameters& parameters) : parameters_(parameters) {
    Bounds bounds;
    std::vector<Body*> all;
    for (Body& body : bodies) {
      bounds.include(body.position);
      all.push_back(&body);
    }
    grid_ = Grid::around(bounds);
    root_ = build(std::move(all), 0);
  }

  TreeSize size() const { return size_; }
  /// Neighbours come together, which is kind to the cache.
  const std::vector<Body*>& bodies_in_order() const { return in_order_; }

  Field field_at(const Body& body) const {
    Field field;
    walk(root_, body, field);
    return field;
  }

 private:
  struct Cube {
    double side = 0;
    double mass = 0;
    Vector centre{};
    std::vector<Cube> children;
    std::vector<Body*> bodies;
  };

  Cube build(std::vector<Body*> bodies, int level) {
    Cube cube{.side = grid_.side_at(level)};
    if (level > 0 && bodies.size() <= bodies_per_leaf) {
      ++size_.leaves;
      in_order_.insert(in_order_.end(), bodies.begin(), bodies.end());
      cube.bodies = std::move(bodies);
    } else {
      ++size_.cells;
      particles::require_room_below(level);
      std::array<std::vector<Body*>, octants> sorted;
      for (Body* body : bodies)
        sorted[grid_.locate(body->position).child_at(level)].push_back(body);
      for (std::vector<Body*>& octant : sorted) {
        if (!octant.empty()) cube.children.push_back(build(std::move(octant), level + 1));
      }
    }
    const auto weigh = [&cube](double mass, const Vector& position) {
      cube.mass += mass;
      cube.centre += mass * position;
    };
    for (const Body* body : cube.bodies) weigh(body->mass, body->position);
    for (const Cube& child : cube.children) weigh(child.mass, child.centre);
    cube.centre = cube.centre / cube.mass;
    return cube;
  }

  void walk(const Cube& cube, const Body& body, Field& field) const {
    const double softening_squared = parameters_.softening * parameters_.softening;
    const Vector offset = cube.centre - body.position;
    if (cube.side * cube.side <= parameters_.tolerance * parameters_.tolerance * squared(offset)) {
      field.add(cube.mass, offset, softening_squared);
      return;
    }
    for (const Cube& child : cube.children) walk(child, body, field);
    for (const Body* other : cube.bodies) {
      if (other != &body)
        field.add(other->mass, other->position - body.position, softening_squared);
    }
  }

  const Parameters& parameters_;
  Grid grid_{};
  Cube root_;
  TreeSize size_;
  std::vector<Body*> in_order_;
};

}  // namespace

Reference simulate_sequentially(const Parameters& parameters) {
  Reference reference{.bodies = make_bodies(parameters)};
  for (int step = 0; step < parameters.steps(); ++step) {
    reference.before_last_step = reference.bodies;
    const PlainTree tree(reference.bodies, parameters);
    reference.last_tree = tree.size();
    for (Body* body : tree.bodies_in_order()) {
      const Field field = tree.field_at(*body);
      accelerate(*body, field, step, parameters.time_step);
      body->cost = field.interactions;
    }
    for (Body& body : reference.bodies) advance(body, parameters.time_step);
  }
  return reference;
}

Field direct_sum(const Body& body, std::span<const Body> bodies, double softening) {
  Field field;
  for (const Body& other : bodies) {
    if (&other == &body) continue;
    const Vector offset = other.position - body.position;
    const double distance = std::sqrt(squared(offset) + softening * softening);
    const double depth = other.mass / distance;
    field.potential -= depth;
    field.acceleration += depth / (distance * distance) * offset;
  }
  return field;
}

}  // namespace barnes
