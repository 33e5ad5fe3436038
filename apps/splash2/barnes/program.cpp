#include "program.hpp"

#include <fmt/core.h>

#include "check.hpp"
#include "work.hpp"

namespace barnes {
namespace {

Parameters choose_parameters(splash::Size size) {
  if (size != splash::Size::original) return ready_made(size);
  auto input = splash::TextReader::open("-", std::size_t{1} << 16);
  return read_parameters(input);
}

void print_parameters(const Parameters& parameters, int workers) {
  fmt::print("\n\t\tHack code: Plummer model\n\n");
  fmt::print("{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}{:>10}\n", "nbody", "dtime", "eps", "tol",
             "dtout", "tstop", "fcells", "NPROC");
  fmt::print("{:10}{:10.5f}{:10.4f}{:10.2f}{:10.3f}{:10.3f}{:10.2f}{:10}\n\n", parameters.bodies,
             parameters.time_step, parameters.softening, parameters.tolerance,
             parameters.output_interval, parameters.stop_time, parameters.cells_per_leaf, workers);
}

void print_times(const splash::Team& team, const PhaseTimes& times) {
  const std::int64_t tracked = times.tree + times.partition + times.forces + times.rest;
  const auto phase = [tracked](std::string_view name, std::int64_t us) {
    const double fraction = tracked > 0 ? static_cast<double>(us) / tracked : 0;
    fmt::print("{:<13} = {:12}\t{:5.2f}\n", name, us, fraction);
  };
  fmt::print("COMPUTESTART  = {:12}\n", team.timed_begin_us());
  fmt::print("COMPUTEEND    = {:12}\n", team.timed_end_us());
  fmt::print("COMPUTETIME   = {:12}\n", team.timed_end_us() - team.timed_begin_us());
  fmt::print("TRACKTIME     = {:12}\n", tracked);
  phase("PARTITIONTIME", times.partition);
  phase("TREEBUILDTIME", times.tree);
  phase("FORCECALCTIME", times.forces);
  phase("RESTTIME", times.rest);
}

}  // namespace

int run(int argc, char** argv, std::string_view summary,
        TreeBuilder* (*make_builder)(int bodies, int workers)) {
  splash::Options options(
      argc, argv,
      fmt::format("{}\nWithout --size, standard input holds twelve lines, blank for the default: "
                  "input file, bodies,\nseed, output file, time step, softening, tolerance, cells "
                  "per leaf, leaves per body, stop time,\noutput interval, workers.",
                  summary));
  options.parse();
  const Parameters parameters = choose_parameters(options.size());
  const int workers = options.workers(parameters.workers);
  particles::require_an_item_each(workers, parameters.bodies, "bodies");
  splash::require_memory((options.verify() ? 5.0 : 2.0) * sizeof(Body) * parameters.bodies);
  print_parameters(parameters, workers);

  auto* simulation = edgedsm::make_shared_object<Simulation>(
      parameters, workers, make_builder(parameters.bodies, workers));
  edgedsm::run(workers, [simulation](int worker) { simulate(*simulation, worker); });
  print_times(simulation->team, simulation->times);
  return options.verify() ? check(*simulation, options) : 0;
}

}  // namespace barnes
