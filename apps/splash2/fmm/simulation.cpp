#include "simulation.hpp"

#include <algorithm>
#include <unordered_set>

#include "lists.hpp"
#include "work.hpp"

namespace fmm {
namespace {

/// These steps, in which the particles find their owners, are left out of the phase times.
constexpr int warm_up_steps = 2;

/// One sweep over the tree, in which a worker waits for other workers' boxes to reach a stage.
class Pass {
 public:
  Pass(Tree& tree, Stage stage) : tree_(tree), stage_(stage) {}

  void finish(Box& box) {
    tree_.announce(box, stage_);
    ready_.insert(&box);
  }
  /// Takes the box's lock only if this worker has not yet seen it ready.
  const Box& await(const Box* box) {
    if (ready_.insert(box).second) tree_.await(*box, stage_);
    return *box;
  }

 private:
  Tree& tree_;
  Stage stage_;
  std::unordered_set<const Box*> ready_;
};

class Worker {
 public:
  Worker(Simulation& shared, int worker)
      : shared_(shared),
        team_(shared.team),
        parameters_(shared.parameters),
        expansions_(parameters_.terms()),
        worker_(worker),
        part_(shared.tree, parameters_.particles, worker, team_.size()) {}

  void run() {
    claim_first_particles();
    team_.begin_timed_part(worker_);
    for (int step = 0; step < parameters_.steps; ++step) {
      if (step <= warm_up_steps) times_ = {};
      take_step(step);
    }
    team_.end_timed_part(worker_);
    if (parameters_.steps > warm_up_steps) shared_.times[worker_] = times_;
  }

 private:
  void take_step(int step) {
    particles::Stopwatch stopwatch;
    const auto barrier = [&] {
      team_.barrier();
      times_.barriers += stopwatch.lap_us();
    };
    part_.build(Grid::around(shared_.bounds), particles_);
    times_.tree += stopwatch.lap_us();
    barrier();

    Box& root = *shared_.tree.root;
    make_lists(root);
    times_.lists += stopwatch.lap_us();
    barrier();

    if (worker_ == 0) clear_for_next_step();
    boxes_ = cost_zone(root, worker_, team_.size());
    times_.partition += stopwatch.lap_us();

    Pass multipoles(shared_.tree, Stage::multipole_ready);
    pass_upward(multipoles);
    times_.passes += stopwatch.lap_us();

    for (Box* box : boxes_) interact(*box, multipoles);
    times_.interactions += stopwatch.lap_us();
    barrier();

    pass_downward();
    for (Particle* particle : particles_) advance(*particle, step, parameters_.time_step);
    merge_bounds();
    times_.passes += stopwatch.lap_us();
    barrier();
  }

  /// Until costs are known, each worker takes an equal slice of the array.
  void claim_first_particles() {
    const auto slice = particles::Run::part_of(parameters_.particles, worker_, team_.size());
    for (Particle& particle : shared_.particles.subspan(slice.first, slice.size())) {
      particle.field = {};
      particles_.push_back(&particle);
    }
    merge_bounds();
  }

  void merge_bounds() {
    Bounds own;
    for (const Particle* particle : particles_) own.include(particle->position);
    const edgedsm::Guard guard(shared_.bounds_lock);
    shared_.bounds.include(own);
  }

  void clear_for_next_step() {
    shared_.bounds = {};
    shared_.tree.root = nullptr;
  }

  /// For the boxes that this worker made: lists, and costs summed from the bottom up.
  void make_lists(Box& root) {
    const std::vector<Box*> made = part_.surviving_boxes();
    const int terms = parameters_.terms();
    list_maker_.reset();
    for (Box* box : made) {
      // The order of arrival is a matter of chance, and would change how the sums are rounded.
      std::sort(box->slots.begin(), box->slots.begin() + box->count);
      box->lists = list_maker_.make(*box, root);
      box->subtree_cost = box->cost = estimate_cost(*box, terms);
    }
    Pass costs(shared_.tree, Stage::costed);
    for (Box* box : made) {
      for (const Box* child : box->children) {
        if (child != nullptr) box->subtree_cost += costs.await(child).subtree_cost;
      }
      costs.finish(*box);
    }
  }

  void pass_upward(Pass& multipoles) {
    for (Box* box : boxes_) {
      for (const Particle* particle : box->particles()) {
        expansions_.add_source(*particle, box->square, box->multipole);
      }
      for (const Box* child : box->children) {
        if (child == nullptr) continue;
        expansions_.shift(child->square, multipoles.await(child).multipole, box->square,
                          box->multipole);
      }
      multipoles.finish(*box);
    }
  }

  void interact(Box& box, Pass& multipoles) {
    for (const Box* source : box.lists.separated) {
      expansions_.convert(source->square, multipoles.await(source).multipole, box.square,
                          box.local);
    }
    for (const Box* source : box.lists.larger) {
      for (const Particle* particle : source->particles()) {
        expansions_.add_source(*particle, box.square, box.local);
      }
    }
    for (const Box* source : box.lists.smaller) multipoles.await(source);
    for (Particle* particle : box.particles()) particle->field = near_field(*particle, box.lists);
  }

  Vector near_field(const Particle& particle, const Lists& lists) const {
    Vector field{};
    for (const Box* source : lists.touching) {
      for (const Particle* other : source->particles()) {
        if (other != &particle)
          field += direct_field(*other, particle.position, parameters_.softening);
      }
    }
    for (const Box* source : lists.smaller) {
      field += expansions_.field(source->square, source->multipole, particle.position);
    }
    return field;
  }

  /// The particles in this worker's leaves become its own.
  void pass_downward() {
    Pass locals(shared_.tree, Stage::local_ready);
    particles_.clear();
    for (auto shallowest = boxes_.rbegin(); shallowest != boxes_.rend(); ++shallowest) {
      Box& box = **shallowest;
      if (box.parent != nullptr) {
        expansions_.shift(box.parent->square, locals.await(box.parent).local, box.square,
                          box.local);
      }
      if (!box.is_leaf) locals.finish(box);
      for (Particle* particle : box.particles()) {
        particle->field += expansions_.field(box.square, box.local, particle->position);
        particles_.push_back(particle);
      }
    }
  }

  Simulation& shared_;
  splash::Team& team_;
  const Parameters parameters_;
  const Expansions expansions_;
  const int worker_;
  TreePart part_;
  ListMaker list_maker_;
  std::vector<Particle*> particles_;
  /// Its cost zone, children first.
  std::vector<Box*> boxes_;
  PhaseTimes times_;
};

}  // namespace

Simulation::Simulation(const Parameters& chosen, int workers)
    : parameters(chosen),
      particles(edgedsm::allocate<Particle>(chosen.particles, "particles"), chosen.particles),
      team(workers),
      times(workers) {
  const std::vector<Particle> made = make_particles(chosen);
  std::copy(made.begin(), made.end(), particles.begin());
}

void simulate(Simulation& simulation, int worker) { Worker(simulation, worker).run(); }

}  // namespace fmm
