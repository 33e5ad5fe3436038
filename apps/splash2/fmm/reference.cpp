#include "reference.hpp"

#include <utility>

#include "tree.hpp"

namespace fmm {
namespace {

/// A tree made from the top down. Walking it in pairs of boxes meets the same interactions that the
/// parallel program's lists hold.
class PlainMethod {
 public:
  PlainMethod(const Parameters& parameters, Reference& state)
      : expansions_(parameters.terms()), softening_(parameters.softening), state_(state) {}

  void compute_fields() {
    Bounds bounds;
    std::vector<Particle*> all;
    for (Particle& particle : state_.particles) {
      particle.field = {};
      bounds.include(particle.position);
      all.push_back(&particle);
    }
    grid_ = Grid::around(bounds);
    Node root = build(Square::root(grid_), std::move(all));
    act(root, root);
    hand_down(root);
  }

 private:
  struct Node {
    Square square;
    std::vector<Node> children;
    std::vector<Particle*> members;
    Multipole multipole{};
    Local local{};
  };

  Node build(const Square& square, std::vector<Particle*> members) {
    Node node{square};
    if (members.size() <= particles_per_leaf) {
      for (const Particle* member : members) {
        expansions_.add_source(*member, square, node.multipole);
        state_.last_leaves[member - state_.particles.data()] = square;
      }
      node.members = std::move(members);
      return node;
    }
    particles::require_room_below(square.level);
    std::array<std::vector<Particle*>, quadrants> sorted;
    for (Particle* member : members) {
      sorted[grid_.locate(member->position).child_at(square.level)].push_back(member);
    }
    node.children.reserve(quadrants);
    for (int quadrant = 0; quadrant < quadrants; ++quadrant) {
      if (sorted[quadrant].empty()) continue;
      const Node& child =
          node.children.emplace_back(build(square.child(quadrant), std::move(sorted[quadrant])));
      expansions_.shift(child.square, child.multipole, square, node.multipole);
    }
    return node;
  }

  void act(const Node& source, Node& target) {
    if (!source.square.touches(target.square)) {
      act_from_afar(source, target);
    } else if (source.children.empty() && target.children.empty()) {
      for (Particle* member : target.members) {
        for (const Particle* other : source.members) {
          if (other != member) member->field += direct_field(*other, member->position, softening_);
        }
      }
    } else if (source.children.empty()) {
      for (Node& part : target.children) act(source, part);
    } else {
      for (const Node& source_part : source.children) {
        if (target.children.empty()) act(source_part, target);
        for (Node& part : target.children) act(source_part, part);
      }
    }
  }

  void act_from_afar(const Node& source, Node& target) {
    if (source.square.level == target.square.level) {
      expansions_.convert(source.square, source.multipole, target.square, target.local);
    } else if (source.square.level > target.square.level) {
      for (Particle* member : target.members) {
        member->field += expansions_.field(source.square, source.multipole, member->position);
      }
    } else {
      for (const Particle* other : source.members) {
        expansions_.add_source(*other, target.square, target.local);
      }
    }
  }

  void hand_down(Node& node) {
    for (Particle* member : node.members) {
      member->field += expansions_.field(node.square, node.local, member->position);
    }
    for (Node& child : node.children) {
      expansions_.shift(node.square, node.local, child.square, child.local);
      hand_down(child);
    }
  }

  const Expansions expansions_;
  const double softening_;
  Reference& state_;
  Grid grid_{};
};

}  // namespace

Vector Reference::direct_sum(std::size_t index, double softening) const {
  Vector field{};
  for (std::size_t other = 0; other < before_last_step.size(); ++other) {
    if (other == index) continue;
    const bool softened = softening > 0 && last_leaves[index].touches(last_leaves[other]);
    const Vector offset = before_last_step[other].position - before_last_step[index].position;
    const double spread = squared(offset) + (softened ? softening * softening : 0);
    field += before_last_step[other].charge / spread * offset;
  }
  return field;
}

Reference simulate_sequentially(const Parameters& parameters) {
  Reference reference{.last_leaves = std::vector<Square>(parameters.particles),
                      .particles = make_particles(parameters)};
  PlainMethod method(parameters, reference);
  for (int step = 0; step < parameters.steps; ++step) {
    reference.before_last_step = reference.particles;
    method.compute_fields();
    for (Particle& particle : reference.particles) advance(particle, step, parameters.time_step);
  }
  return reference;
}

}  // namespace fmm
