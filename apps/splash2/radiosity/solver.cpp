// Each phase reads only what earlier phases wrote, and every list is built in a fixed order. The
// result is therefore the same, to the bit, whichever worker does which task.
#include "solver.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <new>
#include <utility>
#include <vector>

#include "form_factor.hpp"

namespace radiosity {
namespace {

using Kind = Task::Kind;

class Worker {
 public:
  Worker(Shared& shared, int id)
      : shared_(shared),
        id_(id),
        workers_(shared.team.size()),
        parameters_(shared.parameters),
        bsp_(shared.bsp),
        roots_(shared.roots),
        locks_(shared.locks),
        scheduler_(shared.tasks, id) {}

  void run() {
    shared_.team.begin_timed_part(id_);
    const std::int64_t begin_us = splash::clock_us();
    link_patches();
    std::vector<double> energies{total_energy()};
    bool converged = false;
    while (!converged && std::ssize(energies) <= most_iterations) {
      run_phase(Kind::refine);
      if (shared_.interactions.over_limit()) break;
      run_phase(Kind::push_down);
      // Every worker finds the same sum, and so makes the same choice.
      const double energy = total_energy();
      converged = std::abs(energy - energies.back()) <= parameters_.energy_tolerance * energy;
      energies.push_back(energy);
    }
    run_phase(Kind::average_corners);
    report_.time_us = splash::clock_us() - begin_us;
    shared_.team.end_timed_part(id_);

    report_.stolen_tasks = scheduler_.stolen();
    shared_.reports[id_] = report_;
    if (id_ != 0) return;
    std::copy(energies.begin() + 1, energies.end(), shared_.energies.begin());
    shared_.iterations = static_cast<int>(energies.size()) - 1;
    shared_.converged = converged;
  }

 private:
  // Tasks and phases.

  /// Patches are dealt round-robin, and each starts as one task.
  void run_phase(Kind kind) {
    for (std::size_t root = id_; root < roots_.size(); root += workers_)
      spawn({kind, &roots_[root]});
    work_until_all_idle();
  }

  void work_until_all_idle() {
    while (const std::optional<Task> task = scheduler_.next()) perform(*task);
  }

  void spawn(const Task& task) {
    if (!scheduler_.offer(task)) perform(task);
  }

  void perform(const Task& task) {
    ++report_.tasks;
    Element& element = *task.element;
    switch (task.kind) {
      case Kind::link:
        return link(element, roots_.subspan(task.first_root, task.count));
      case Kind::refine:
        return refine(element);
      case Kind::visibility:
        find_visibility(element, task.interactions, task.count);
        if (was_last_task_of(element)) continue_refining(element);
        return;
      case Kind::push_down:
        return push_down(element);
      case Kind::average_corners:
        return average_corners(element);
    }
  }

  edgedsm::Lock& lock_of(const Element& element) const {
    return locks_[static_cast<std::size_t>(&element - roots_.data()) % locks_.size()];
  }

  bool was_last_task_of(Element& element) const {
    const edgedsm::Guard guard(lock_of(element));
    return --element.unfinished_tasks == 0;
  }

  double total_energy() const {
    double energy = 0;
    for (const Element& root : roots_) energy += root.area * brightness(root.radiosity);
    return energy;
  }

  // Step 1: link every two patches that face each other.

  void link_patches() {
    const int pairs = static_cast<int>(parameters_.pairs_a_link_task);
    for (int root = id_; root < std::ssize(roots_); root += workers_) {
      for (int first = 0; first < root; first += pairs) {
        spawn({Kind::link, &roots_[root], nullptr, first, std::min(pairs, root - first)});
      }
    }
    work_until_all_idle();
  }

  void link(Element& root, std::span<Element> others) {
    for (Element& other : others) {
      if (!face_each_other(root, other)) continue;
      for (const auto& [receiver, source] : {std::pair(&root, &other), std::pair(&other, &root)}) {
        Interaction* interaction = make_interaction(*receiver, *source);
        const edgedsm::Guard guard(lock_of(*receiver));
        receiver->fresh.push(interaction);
      }
    }
  }

  /// A root's first interactions arrive in any order.
  static void sort_by_source(InteractionList& list) {
    std::vector<Interaction*> sorted;
    while (list.size > 0) sorted.push_back(list.pop());
    std::sort(sorted.begin(), sorted.end(), [](const Interaction* one, const Interaction* other) {
      return one->source < other->source;
    });
    for (Interaction* interaction : sorted) list.push(interaction);
  }

  // Step 2: refine an element's interactions, gather light through them, and go on to its children.

  void refine(Element& element) {
    if (element.parent == nullptr) sort_by_source(element.fresh);
    // The sources have grown brighter since these were last judged.
    judge(element, std::exchange(element.interactions, {}));
    settle(element);
  }

  void continue_refining(Element& element) {
    judge(element, std::exchange(element.fresh, {}));
    settle(element);
  }

  /// Fresh interactions cannot be judged until their visibility is known. Whichever task finds the
  /// last of it continues the refinement.
  void settle(Element& element) {
    const int share = static_cast<int>(parameters_.interactions_a_visibility_task);
    int left = element.fresh.size;
    if (left == 0) return gather(element);
    Interaction* first = element.fresh.first;
    element.unfinished_tasks = (left + share - 1) / share;
    for (; left > share; left -= share) {
      spawn({Kind::visibility, &element, first, 0, share});
      for (int passed = 0; passed < share; ++passed) first = first->next;
    }
    perform({Kind::visibility, &element, first, 0, left});
  }

  void find_visibility(const Element& receiver, Interaction* interaction, int count) const {
    for (; count > 0; --count, interaction = interaction->next) {
      interaction->visibility =
          visibility(receiver, *interaction->source, [&](const Vec3& from, const Vec3& to) {
            return bsp_.first_crossing(from, to).has_value();
          });
    }
  }

  /// Keeps each interaction, or replaces it by those of the larger element's quarters.
  void judge(Element& receiver, InteractionList list) {
    const bool crowded = receiver.interactions.size + list.size > 10;
    const double tolerance = crowded ? parameters_.tolerance / 2 : parameters_.tolerance;
    while (list.size > 0) {
      Interaction* interaction = list.pop();
      Element& source = *interaction->source;
      if (doubtful_light(*interaction) <= tolerance || over_limit_ ||
          std::max(receiver.area, source.area) <= parameters_.least_area) {
        receiver.interactions.push(interaction);
        continue;
      }
      discard(interaction);
      if (source.area > receiver.area) {
        for (Element& quarter : subdivide(source)) link_if_facing(receiver, quarter);
      } else {
        for (Element& quarter : subdivide(receiver)) link_if_facing(quarter, source);
      }
    }
  }

  /// The light that an interaction may be getting wrong. Shadows' edges count for most.
  static double doubtful_light(const Interaction& interaction) {
    const auto& [next, source, factor, error, visible] = interaction;
    const double weight = visible > 0 && visible < 1 ? 1 : 0.1;
    return (visible * error + weight * (factor + error)) * brightness(source->radiosity);
  }

  /// No lock: the receiver is this task's element, or a child whose task it has yet to spawn.
  void link_if_facing(Element& receiver, Element& source) {
    if (face_each_other(receiver, source)) receiver.fresh.push(make_interaction(receiver, source));
  }

  std::span<Element> subdivide(Element& element) {
    const edgedsm::Guard guard(lock_of(element));
    if (element.children != nullptr) return element.quarters();
    element.children = room_for_family();
    for (Element* child = element.children; const Triangle& quarter : element.triangle.quarters()) {
      new (child++) Element{.triangle = quarter,
                            .normal = element.normal,
                            .area = element.area / 4,
                            .patch = element.patch,
                            .parent = &element,
                            .radiosity = element.radiosity};
    }
    return element.quarters();
  }

  void gather(Element& element) {
    Colour irradiance{};
    for (const Interaction* each = element.interactions.first; each != nullptr; each = each->next) {
      irradiance += each->source->radiosity * (double{each->form_factor} * each->visibility);
    }
    element.irradiance = irradiance;

    // Children that another worker adds after this have no interactions, and so need no task.
    std::span<Element> children;
    {
      const edgedsm::Guard guard(lock_of(element));
      children = element.quarters();
    }
    for (Element& child : children) spawn({Kind::refine, &child});
  }

  // Step 3: push the gathered light down to the leaves, and average their radiosity back up.

  void push_down(Element& element) {
    if (element.parent != nullptr) element.irradiance += element.parent->irradiance;
    if (element.children == nullptr) {
      const Patch& patch = bsp_.patches[element.patch];
      return pull_up(element, patch.emission + patch.reflectance * element.irradiance);
    }
    element.unfinished_tasks = 4;
    for (Element& child : element.quarters()) {
      if (child.children == nullptr) {
        push_down(child);  // too little work for a task
      } else {
        spawn({Kind::push_down, &child});
      }
    }
  }

  /// The last of four children to finish goes on to finish their parent.
  void pull_up(Element& element, const Colour& radiosity) {
    element.previous = std::exchange(element.radiosity, radiosity);
    if (element.parent == nullptr || !was_last_task_of(*element.parent)) return;
    Colour sum{};
    for (const Element& sibling : element.parent->quarters()) sum += sibling.radiosity;
    pull_up(*element.parent, sum * 0.25);
  }

  // Step 4: give each vertex of a patch the mean radiosity, by area, of the leaves that meet there.

  static void average_corners(Element& root) {
    struct Sum {
      Colour power;
      double area;
    };
    // Neighbours compute a shared vertex from the same two ends, so it matches exactly.
    std::map<std::array<double, 3>, Sum> vertices;
    const auto for_each_corner = [&](auto visit) {
      for_each_element(root, [&](Element& element) {
        if (element.children != nullptr) return;
        for (int corner = 0; corner < 3; ++corner) {
          visit(element, corner, vertices[std::to_array(element.triangle.corners[corner].axes)]);
        }
      });
    };
    for_each_corner([](const Element& leaf, int /*corner*/, Sum& sum) {
      sum.power += leaf.radiosity * leaf.area;
      sum.area += leaf.area;
    });
    for_each_corner([](Element& leaf, int corner, const Sum& sum) {
      leaf.corner_radiosity[corner] = sum.power * (1 / sum.area);
    });
  }

  // This worker's stock of shared memory.

  Element* room_for_family() {
    if (element_stock_.empty()) element_stock_ = shared_.elements.take_batch();
    report_.elements_made += 4;
    return std::exchange(element_stock_, element_stock_.subspan(4)).data();
  }

  Interaction* make_interaction(const Element& receiver, Element& source) {
    if (interaction_stock_.empty()) {
      const InteractionPool::Batch batch = shared_.interactions.take_batch();
      over_limit_ = batch.over_limit;
      for (Interaction& room : batch.room) interaction_stock_.push_back(&room);
    }
    Interaction* room = interaction_stock_.back();
    interaction_stock_.pop_back();
    ++report_.interactions_made;
    const FormFactor factor = form_factor(receiver, source);
    return new (room) Interaction{nullptr, &source, factor.mean, factor.spread, -1};
  }

  void discard(Interaction* interaction) {
    interaction_stock_.push_back(interaction);
    --report_.interactions_made;
  }

  Shared& shared_;
  const int id_;
  const int workers_;
  const Parameters parameters_;
  const BspView bsp_;
  const std::span<Element> roots_;
  const std::span<edgedsm::Lock> locks_;
  Scheduler scheduler_;
  std::span<Element> element_stock_;
  std::vector<Interaction*> interaction_stock_;
  bool over_limit_ = false;
  WorkerReport report_{};
};

}  // namespace

void solve(Shared& shared, int worker) { Worker(shared, worker).run(); }

}  // namespace radiosity
