// Radiosity: the diffuse light in a room, by hierarchical refinement. The trees of elements and
// their lists of interactions grow as the workers go, so both the work and the sharing are
// irregular.
#include <fmt/core.h>

#include <cstring>
#include <string>
#include <vector>

#include "harness.hpp"
#include "picture.hpp"
#include "rooms.hpp"
#include "shared_array.hpp"
#include "solver.hpp"
#include "timing.hpp"
#include "verify.hpp"

namespace radiosity {
namespace {

using graphics::shared_array;
using graphics::shared_copy;

struct Request {
  Scene scene = Scene::study;
  Parameters parameters;
  bool verbose = false;
  bool per_worker = false;
  std::string png_path;
};

Request request_of_size(splash::Size size) {
  switch (size) {
    case splash::Size::test:
      return {Scene::study, {.least_area = 10000, .tolerance = 0.1, .energy_tolerance = 0.05}};
    case splash::Size::bench:
      return {Scene::room, {.least_area = 1000, .tolerance = 0.005}};
    case splash::Size::paper:
      return {Scene::large_room, {.least_area = 1000, .tolerance = 0.005}};
    case splash::Size::original:
      break;
  }
  return {};
}

Request read_command_line(splash::Options& options) {
  Request request = request_of_size(options.size());
  Parameters& parameters = request.parameters;
  bool batch = false;
  bool room = false;
  bool large_room = false;
  bool box = false;
  options.toggle("-room", room, "solve the office");
  options.toggle("-largeroom", large_room, "solve four offices in one room");
  options.toggle("-box", box, "solve an empty, glowing box");
  options.real("-ae", parameters.least_area, 1, 1e12, "area at which elements stop being split");
  options.real("-bf", parameters.tolerance, 0, 1e12, "doubtful light that refines an interaction");
  options.real("-en", parameters.energy_tolerance, 1e-12, 1, "relative change that ends the run");
  options.integer("-pr", parameters.pairs_a_link_task, 1, 100'000, "pairs in a linking task");
  options.integer("-pv", parameters.interactions_a_visibility_task, 1, 100'000,
                  "interactions in a visibility task");
  options.integer("-tq", parameters.tasks_a_queue, 1, 100'000, "tasks that a queue holds");
  options.toggle("-batch", batch, "open no window; there never is one");
  options.toggle("-verbose", request.verbose, "print the energy after each iteration");
  options.toggle("-s", request.per_worker, "print each worker's time and work");
  options.text("--png", request.png_path, "write a view of the solution as this PNG file");
  options.parse();
  if (room + large_room + box > 1) {
    throw splash::InputError("give only one of -room, -largeroom and -box");
  }
  if (room) request.scene = Scene::room;
  if (large_room) request.scene = Scene::large_room;
  if (box) request.scene = Scene::box;
  return request;
}

void publish(Shared& shared, const BspTree& bsp) {
  const int workers = shared.team.size();
  shared.bsp = {shared_copy(bsp.nodes, "BSP tree"), shared_copy(bsp.patches, "patches"),
                shared_copy(bsp.outlines, "outlines")};
  shared.elements.plant(bsp.patches, shared.parameters.least_area, workers);
  shared.roots = shared.elements.handed_out();
  shared.locks = shared_array<edgedsm::Lock>(element_locks, "element locks");
  shared.tasks = make_task_pool(workers, static_cast<int>(shared.parameters.tasks_a_queue));
  shared.reports = shared_array<WorkerReport>(workers, "reports");
}

void require_success(const Shared& shared) {
  if (shared.interactions.over_limit()) {
    throw splash::InputError(fmt::format("this needs more than {} interactions: raise -bf or -ae",
                                         InteractionPool::most_interactions));
  }
  if (!shared.converged) {
    throw splash::InputError(
        fmt::format("no convergence in {} iterations: raise -en, or lower -bf", most_iterations));
  }
}

void print_workers(std::span<const WorkerReport> reports) {
  fmt::print("\nPER-PROCESS STATISTICS:\n{:>8}{:>16}{:>12}{:>12}\n", "Proc", "Time", "Tasks",
             "Stolen");
  for (int worker = 0; const WorkerReport report : reports) {
    fmt::print("{:>8}{:>16}{:>12}{:>12}\n", worker++, report.time_us, report.tasks,
               report.stolen_tasks);
  }
}

void print_solution(const Shared& shared) {
  std::int64_t elements = std::ssize(shared.roots);
  std::int64_t interactions = 0;
  for (const WorkerReport& report : shared.reports) {
    elements += report.elements_made;
    interactions += report.interactions_made;
  }
  Colour power{};
  double area = 0;
  for (const Element& root : shared.roots) {
    power += root.radiosity * root.area;
    area += root.area;
  }
  fmt::print("\n\tNumber of patches:            {}\n", shared.roots.size());
  fmt::print("\tIterations to converge:       {}\n", shared.iterations);
  fmt::print("\tTotal number of elements:     {}\n", elements);
  fmt::print("\tTotal number of interactions: {}\n", interactions);
  fmt::print("\tMean radiosity:               {} {} {}\n", power[0] / area, power[1] / area,
             power[2] / area);
}

/// A stale page of elements would hold the iteration before's radiosity, and none at the corners.
void corrupt(const splash::Options& options, const Shared& shared) {
  const std::span<Element> elements = shared.elements.handed_out();
  std::vector<Element> earlier(elements.size());
  std::memcpy(earlier.data(), elements.data(), elements.size_bytes());
  for (const Element& root : shared.roots) {
    for_each_element(root, [&](const Element& element) {
      Element& stale = earlier[&element - elements.data()];
      stale.radiosity = element.previous;
      stale.corner_radiosity = {};
    });
  }
  options.corrupt_if_asked(std::as_writable_bytes(elements), std::as_bytes(std::span(earlier)));
}

int run(int argc, char** argv) {
  splash::Options options(argc, argv, "Finds the diffuse light in a room.");
  const Request request = read_command_line(options);
  Shared* shared = edgedsm::make_shared_object<Shared>(
      Shared{splash::Team(options.workers()), request.parameters});
  const Model model = build_model(request.scene);
  const BspTree bsp = build_bsp(model.patches);
  publish(*shared, bsp);

  edgedsm::run(shared->team.size(), [shared](int worker) { solve(*shared, worker); });

  for (int done = 0; request.verbose && done < shared->iterations; ++done) {
    fmt::print("Iteration {}: total energy {:.6f}\n", done + 1, shared->energies[done]);
  }
  require_success(*shared);
  graphics::print_overall_times(shared->team);
  if (request.per_worker) print_workers(shared->reports);
  print_solution(*shared);
  if (!request.png_path.empty()) {
    graphics::write_png(request.png_path, take_picture(model, bsp.view(), shared->roots));
  }
  if (!options.verify()) return 0;
  if (options.corrupt()) corrupt(options, *shared);
  return verify(*shared, model.patches);
}

}  // namespace
}  // namespace radiosity

int main(int argc, char** argv) { return splash::run_main(argc, argv, radiosity::run); }
