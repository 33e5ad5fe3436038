#include "simulation.hpp"

#include <algorithm>

#include "work.hpp"

namespace barnes {
namespace {

/// These steps, in which the bodies find their owners, are left out of the phase times.
constexpr int warm_up_steps = 2;

class Worker {
 public:
  Worker(Simulation& shared, int worker)
      : shared_(shared),
        team_(shared.team),
        parameters_(shared.parameters),
        worker_(worker),
        part_(parameters_, worker, team_.size()) {}

  void run() {
    claim_first_bodies();
    team_.begin_timed_part(worker_);
    for (int step = 0; step < parameters_.steps(); ++step) {
      if (step <= warm_up_steps) times_ = {};
      take_step(step);
    }
    team_.end_timed_part(worker_);
    report();
  }

 private:
  void take_step(int step) {
    particles::Stopwatch stopwatch;
    const Cell& root = build_tree();
    times_.tree += stopwatch.lap_us();

    part_.compute_moments();
    team_.barrier();
    times_.rest += stopwatch.lap_us();

    bodies_ = cost_zone(root, worker_, team_.size());
    times_.partition += stopwatch.lap_us();

    compute_forces(root, step);
    times_.forces += stopwatch.lap_us();

    // No body may move, or change its cost, while others still walk the tree.
    team_.barrier();
    advance_bodies();
    team_.barrier();
    times_.rest += stopwatch.lap_us();
  }

  /// Until costs are known, each worker takes an equal slice of the array.
  void claim_first_bodies() {
    const auto slice = particles::Run::part_of(parameters_.bodies, worker_, team_.size());
    for (Body& body : shared_.bodies.subspan(slice.first, slice.size())) {
      body.cost = 1;
      bodies_.push_back(&body);
    }
    merge_bounds();
  }

  const Cell& build_tree() {
    part_.begin(Grid::around(shared_.bounds));
    const Cell* root = shared_.builder->build(team_, worker_, bodies_, part_);
    if (worker_ == 0) shared_.bounds = {};
    return *root;
  }

  void compute_forces(const Cell& root, int step) {
    costs_.clear();
    for (Body* body : bodies_) {
      const Field field = field_at(*body, root, part_.grid().side, parameters_);
      accelerate(*body, field, step, parameters_.time_step);
      costs_.push_back(field.interactions);
    }
  }

  void advance_bodies() {
    for (std::size_t index = 0; index < bodies_.size(); ++index) {
      advance(*bodies_[index], parameters_.time_step);
      bodies_[index]->cost = costs_[index];
    }
    merge_bounds();
  }

  void merge_bounds() {
    Bounds own;
    for (const Body* body : bodies_) own.include(body->position);
    const edgedsm::Guard guard(shared_.lock);
    shared_.bounds.include(own);
  }

  void report() {
    if (worker_ == 0 && parameters_.steps() > warm_up_steps) shared_.times = times_;
    const edgedsm::Guard guard(shared_.lock);
    shared_.last_tree.cells += part_.cells();
    shared_.last_tree.leaves += part_.leaves();
  }

  Simulation& shared_;
  splash::Team& team_;
  const Parameters parameters_;
  const int worker_;
  TreePart part_;
  std::vector<Body*> bodies_;
  std::vector<std::int64_t> costs_;
  PhaseTimes times_;
};

}  // namespace

Simulation::Simulation(const Parameters& chosen, int workers, TreeBuilder* tree_builder)
    : parameters(chosen),
      bodies(edgedsm::allocate<Body>(chosen.bodies, "bodies"), chosen.bodies),
      builder(tree_builder),
      team(workers) {
  const std::vector<Body> made = make_bodies(chosen);
  std::copy(made.begin(), made.end(), bodies.begin());
}

void simulate(Simulation& simulation, int worker) { Worker(simulation, worker).run(); }

}  // namespace barnes
