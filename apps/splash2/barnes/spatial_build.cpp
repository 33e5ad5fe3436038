// Barnes-Spatial: space is cut into subspaces, and each is built by one worker, without locks.
#include <algorithm>

#include "hilbert.hpp"
#include "program.hpp"
#include "work.hpp"

namespace barnes {
namespace {

/// Subspaces are divided until each worker can have at least this many.
constexpr int subspaces_per_worker = 8;

/// What one worker shows the others.
struct alignas(splash::page_bytes) Notice {
  /// How many of its bodies are in each subspace of the newest level. Levels take turns at the two,
  /// so that one barrier for each is enough.
  std::array<edgedsm::Vector<int>, 2> counts;
  /// Its bodies, with those of any one subspace side by side.
  edgedsm::Vector<Body*> bodies;
  /// For each subspace, which of `bodies` are in it.
  edgedsm::Vector<particles::Run> runs;
  /// Worker 0's only: for each subspace that was divided, its cell.
  edgedsm::Vector<Cell*> cells;
};

/// A cube that coincides with a node of the tree.
struct Subspace {
  int parent;
  int octant;
  /// Counting all workers' bodies.
  int population;
  /// The eight children are adjacent. Zero if it is not divided.
  int first_child;
};

/// One worker's side of a build. All workers arrive at the same list of subspaces.
class SpatialBuild {
 public:
  SpatialBuild(splash::Team& team, int worker, std::span<Notice> notices, TreePart& part)
      : team_(team), worker_(worker), notices_(notices), own_(notices[worker]), part_(part) {}

  Cell* run(std::span<Body* const> bodies, int population) {
    divide_space(bodies, population);
    if (worker_ == 0) make_top_cells();
    team_.barrier();
    Cell* root = notices_.front().cells.front();
    share_ = particles::Run::part_of(population, worker_, team_.size());
    build_own_subspaces(0, {});
    team_.barrier();
    return root;
  }

 private:
  /// Level by level, divides every subspace that holds too many bodies.
  void divide_space(std::span<Body* const> bodies, int population) {
    const int limit = std::max(bodies_per_leaf, population / (subspaces_per_worker * team_.size()));
    own_.bodies.assign(bodies.begin(), bodies.end());
    own_.runs.assign(1, {0, std::ssize(bodies)});
    subspaces_.assign(1, {.population = population});
    for (int level = 0, next = 0;; ++level) {
      const int level_end = static_cast<int>(subspaces_.size());
      for (; next < level_end; ++next) {
        if (next == 0 || subspaces_[next].population > limit) divide(next, level);
      }
      if (std::ssize(subspaces_) == level_end) return;
      take_census(level_end, level % 2);
    }
  }

  /// Adds the eight children of `parent`, and sorts this worker's bodies among them.
  void divide(int parent, int level) {
    particles::require_room_below(level);
    const particles::Run run = own_.runs[parent];
    const std::span<Body*> bodies = std::span(own_.bodies).subspan(run.first, run.size());
    std::array<std::vector<Body*>, octants> sorted;
    for (Body* body : bodies) {
      sorted[part_.grid().locate(body->position).child_at(level)].push_back(body);
    }
    subspaces_[parent].first_child = static_cast<int>(subspaces_.size());
    std::int64_t first = run.first;
    for (int octant = 0; octant < octants; ++octant) {
      std::copy(sorted[octant].begin(), sorted[octant].end(), own_.bodies.begin() + first);
      subspaces_.push_back({.parent = parent, .octant = octant});
      own_.runs.push_back({first, first + std::ssize(sorted[octant])});
      first = own_.runs.back().end;
    }
  }

  /// Finds the population of the subspaces from `first` on.
  void take_census(int first, int turn) {
    own_.counts[turn].clear();
    for (const particles::Run& run : std::span(own_.runs).subspan(first)) {
      own_.counts[turn].push_back(static_cast<int>(run.size()));
    }
    team_.barrier();
    for (const Notice& notice : notices_) {
      int subspace = first;
      for (const int count : notice.counts[turn]) subspaces_[subspace++].population += count;
    }
  }

  void make_top_cells() {
    own_.cells.assign(subspaces_.size(), nullptr);
    own_.cells.front() = part_.make_cell(nullptr);
    for (std::size_t index = 1; index < subspaces_.size(); ++index) {
      const Subspace& subspace = subspaces_[index];
      if (subspace.first_child == 0) continue;
      Cell* parent = own_.cells[subspace.parent];
      parent->children[subspace.octant] = own_.cells[index] = part_.make_cell(parent);
    }
  }

  /// In Hilbert order, a subspace goes to the worker whose share holds its middle body.
  void build_own_subspaces(int index, particles::HilbertCurve<3> curve) {
    const Subspace& subspace = subspaces_[index];
    if (subspace.first_child != 0) {
      for (int turn = 0; turn < octants; ++turn) {
        build_own_subspaces(subspace.first_child + curve.child(turn), curve.within(turn));
      }
    } else if (subspace.population > 0) {
      if (share_.contains(bodies_passed_ + subspace.population / 2)) gather_and_build(index);
      bodies_passed_ += subspace.population;
    }
  }

  /// Of the shared top, this writes only the one slot in which the subspace hangs.
  void gather_and_build(int index) {
    Cell* parent = notices_.front().cells[subspaces_[index].parent];
    for (const Notice& notice : notices_) {
      const particles::Run run = notice.runs[index];
      for (Body* body : std::span(notice.bodies).subspan(run.first, run.size())) {
        part_.insert(body, parent);
      }
    }
  }

  splash::Team& team_;
  const int worker_;
  const std::span<const Notice> notices_;
  Notice& own_;
  TreePart& part_;
  std::vector<Subspace> subspaces_;
  particles::Run share_{};
  std::int64_t bodies_passed_ = 0;
};

class SpatialBuilder final : public TreeBuilder {
 public:
  SpatialBuilder(int bodies, int workers) : population_(bodies), notices_(workers) {}

  Cell* build(splash::Team& team, int worker, std::span<Body* const> bodies,
              TreePart& part) override {
    return SpatialBuild(team, worker, notices_, part).run(bodies, population_);
  }

 private:
  int population_;
  edgedsm::Vector<Notice> notices_;
};

int program(int argc, char** argv) {
  return run(argc, argv,
             "Barnes-Hut simulation of two star clusters; the tree is built without locks.",
             [](int bodies, int workers) -> TreeBuilder* {
               return edgedsm::make_shared_object<SpatialBuilder>(bodies, workers);
             });
}

}  // namespace
}  // namespace barnes

int main(int argc, char** argv) { return splash::run_main(argc, argv, barnes::program); }
