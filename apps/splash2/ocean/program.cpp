// Ocean's options and output.
#include <fmt/core.h>

#include <bit>
#include <stdexcept>
#include <vector>

#include "ocean.hpp"

namespace splash::ocean {
namespace {

struct Parameters {
  Model model;
  bool every_worker = false;
  bool print_residuals = false;
};

Parameters read_parameters(Options& options) {
  Parameters given{.model = {.side = options.by_size(258, 66, 2050, 4098)}};
  Model& model = given.model;
  options.integer("-n", model.side, 4, (std::int64_t{1} << Multigrid::most_levels) + 2,
                  "points along a side: a power of two, plus 2");
  options.real("-e", model.tolerance, 1e-12, 1, "the solver's tolerance");
  options.real("-r", model.spacing, 1, 1e7, "metres between points");
  options.real("-t", model.time_step, 10, simulated_seconds / 2, "seconds in a time step");
  options.toggle("-s", given.every_worker, "print every worker's times");
  options.toggle("-o", given.print_residuals, "print each solve's sweeps and last error");
  options.parse();
  const auto size = static_cast<std::uint64_t>(model.side - 2);
  if (!std::has_single_bit(size)) {
    throw InputError(fmt::format("-n must be a power of two plus 2, such as {} or {}, not {}",
                                 std::bit_floor(size) + 2, std::bit_ceil(size) + 2, model.side));
  }
  return given;
}

Problem* make_problem(const Model& model, Layout layout, int workers, bool verify) {
  const std::int64_t size = model.side - 2;
  require_power_of_two_workers(workers, size * size);
  // The fields and the solver's levels come to 22 grids, and the check's to 15.
  require_memory((verify ? 37.0 : 22.0) * model.side * model.side * sizeof(double));
  Fields fields;
  fields.for_each([&](Grid& grid, const char* name) { grid = Grid(layout, size, workers, name); });
  const std::size_t solves = 1 + 2 * model.steps();
  return edgedsm::make_shared_object<Problem>(
      Problem{Team(workers), model, fields, Multigrid(layout, model, workers),
              edgedsm::make_shared_object<SharedSum>(),
              std::span(edgedsm::allocate<SolveReport>(solves, "solves"), solves),
              std::span(edgedsm::allocate<PhaseTimes>(workers, "times"), workers)});
}

void print_heading(const Model& model, int workers) {
  fmt::print("\nOcean simulation with W-cycle multigrid solver\n");
  fmt::print("    {:<35}: {}\n", "Processors", workers);
  fmt::print("    {0:<35}: {1} x {1}\n", "Grid size", model.side);
  fmt::print("    {:<35}: {:.2f}\n", "Grid resolution (meters)", model.spacing);
  fmt::print("    {:<35}: {:.0f}\n", "Time between relaxations (seconds)", model.time_step);
  fmt::print("    {:<35}: {:.7g}\n\n", "Error tolerance", model.tolerance);
}

void report_solves(const Problem& problem, bool print) {
  for (const SolveReport& solve : problem.solves) {
    if (!solve.converged) {
      throw std::runtime_error(
          fmt::format("the solver gave up after {} sweeps with an error of {:.2e}: the model is "
                      "unstable or the "
                      "tolerance too fine; try a shorter -t, a wider -r or a larger -e",
                      solve.sweeps, solve.error));
    }
    if (!print) continue;
    fmt::print("iter {}, level {}, residual norm {:12.8e}, work = {:7.3f}\n", solve.sweeps,
               problem.multigrid.finest_level(), solve.error, solve.work);
  }
}

/// A stale page of a stream function shows the step before.
void corrupt_stream(const Options& options, const Layer& layer) {
  const std::span<double> result = layer.stream.storage();
  std::vector<double> storage(result.begin(), result.end());
  for (int worker = 0; worker < options.workers(); ++worker) {
    const Patch stale = layer.stream.over(storage).patch(worker);
    const Patch earlier = layer.earlier_stream.patch(worker);
    layer.stream.owned(worker).for_each(
        [=](auto row, auto column) { stale(row, column) = earlier(row, column); });
  }
  options.corrupt_if_asked(std::as_writable_bytes(result), std::as_bytes(std::span(storage)));
}

int verify(const Problem& problem) {
  constexpr double error_limit = 1e-9;
  // A point's residual is the sum of its four neighbours' last changes.
  constexpr double residual_limit = 4;
  const Comparison outcome = compare_with_serial_run(problem);
  return verdict(
      outcome.error.within(error_limit) && outcome.residual.within(residual_limit) &&
          outcome.same_sweeps,
      fmt::format(
          "\nAgainst a serial run: {} sweeps, largest relative error {:.2e} (limit {:.0e})\n"
          "Largest residual: {:.3g} times the tolerance (limit {})",
          outcome.same_sweeps ? "the same" : "different", outcome.error.value(), error_limit,
          outcome.residual.value(), residual_limit));
}

}  // namespace

int program(int argc, char** argv, Layout layout) {
  Options options(argc, argv, "Currents in an ocean basin, with a multigrid solver.");
  const Parameters given = read_parameters(options);
  Problem* problem = make_problem(given.model, layout, options.workers(), options.verify());
  print_heading(given.model, options.workers());

  edgedsm::run(options.workers(), [problem](int worker) { simulate(*problem, worker); });

  report_solves(*problem, given.print_residuals);
  print_process_statistics({"Multigrid"}, problem->times, given.every_worker);
  problem->team.print_timing_information();
  if (options.corrupt()) corrupt_stream(options, problem->fields.layers[0]);
  return options.verify() ? verify(*problem) : 0;
}

}  // namespace splash::ocean
