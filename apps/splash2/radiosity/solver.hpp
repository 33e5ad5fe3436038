// Hierarchical radiosity (Hanrahan, Salzman and Aupperle), as tasks.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "bsp.hpp"
#include "element.hpp"
#include "harness.hpp"
#include "pools.hpp"
#include "tasks.hpp"

namespace radiosity {

constexpr int most_iterations = 200;
constexpr std::size_t element_locks = 3900;

struct Parameters {
  /// An element no larger than this is not split.
  double least_area = 2000;
  /// An interaction is refined if the light that it may get wrong is more than this.
  double tolerance = 0.015;
  /// The run ends when an iteration changes the total energy by at most this share.
  double energy_tolerance = 0.005;
  std::int64_t pairs_a_link_task = 5;
  std::int64_t interactions_a_visibility_task = 4;
  std::int64_t tasks_a_queue = 200;
};

/// What a worker counts in private, and hands in at the end.
struct WorkerReport {
  std::int64_t time_us;
  std::int64_t tasks;
  std::int64_t stolen_tasks;
  std::int64_t elements_made;
  /// Less those that it replaced by finer ones, which other workers may have made.
  std::int64_t interactions_made;
};

/// Everything that the workers see. It lies in shared memory, as does all that it points to.
struct Shared {
  splash::Team team;
  Parameters parameters;
  BspView bsp;
  std::span<Element> roots;
  std::span<edgedsm::Lock> locks;
  TaskPool tasks;
  std::span<WorkerReport> reports;
  /// The total after each iteration. Worker 0 keeps it.
  std::array<double, most_iterations> energies;
  int iterations;
  bool converged;

  ElementPool elements;
  InteractionPool interactions;
};

/// Every worker calls this.
void solve(Shared& shared, int worker);

}  // namespace radiosity
