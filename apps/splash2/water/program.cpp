#include "program.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "check.hpp"

namespace water {
namespace {

Parameters choose_parameters(splash::Size size, const Variant& variant) {
  if (size != splash::Size::original) return ready_made(size, variant.bench_molecules);
  auto input = splash::TextReader::open("-", std::size_t{1} << 16);
  return read_parameters(input);
}

std::vector<double> choose_momenta(splash::Size size, int molecules) {
  constexpr const char* file = "random.in";
  if (size != splash::Size::original) {
    fmt::print("Momenta are generated\n");
  } else if (access(file, F_OK) != 0) {
    fmt::print("Momenta are generated: there is no {} in the working directory\n", file);
  } else {
    auto input = splash::TextReader::open(file);
    std::vector<double> momenta = read_momenta(input, molecules);
    if (!momenta.empty()) {
      fmt::print("Momenta are read from {}\n", file);
      return momenta;
    }
    fmt::print("Momenta are generated: {} has too few numbers for {} molecules\n", file, molecules);
  }
  return generate_momenta(molecules);
}

void print_parameters(const Parameters& parameters, int workers) {
  fmt::print("Using {} procs on {} steps of {} mols\n\n", workers, parameters.steps,
             parameters.molecules);
  fmt::print("TEMPERATURE                = {:8.2f} K\n", kelvins);
  fmt::print("DENSITY                    = {:8.5f} G/C.C.\n", grams_per_cc);
  fmt::print("NUMBER OF MOLECULES        = {:8}\n", parameters.molecules);
  fmt::print("NUMBER OF PROCESSORS       = {:8}\n", workers);
  fmt::print("TIME STEP                  = {:8.2e} SEC\n", parameters.time_step * 1e-15);
  fmt::print("ORDER USED TO SOLVE F=MA   = {:8}\n", parameters.order);
  fmt::print("NO. OF TIME STEPS          = {:8}\n", parameters.steps);
  fmt::print("SPHERICAL CUTOFF RADIUS    = {:8.4f} ANGSTROM\n\n", parameters.cutoff);
}

void print_times(const Simulation& simulation) {
  const std::int64_t begin_us = simulation.team.timed_begin_us();
  const std::int64_t end_us = simulation.team.timed_end_us();
  fmt::print("COMPUTESTART (after initialization) = {}\n", begin_us);
  fmt::print("COMPUTEEND = {}\n", end_us);
  fmt::print("COMPUTETIME (after initialization) = {}\n", end_us - begin_us);
  fmt::print("Measured Time (2nd timestep onward) = {}\n",
             simulation.parameters.steps > 1 ? end_us - simulation.second_step_us : 0);
  fmt::print("\nExited Happily with XTT = {:g}\n", simulation.last_report.total());
}

}  // namespace

int run(int argc, char** argv, const Variant& variant) {
  splash::Options options(
      argc, argv,
      fmt::format("{}\nWithout --size, standard input holds ten numbers: time step in seconds, "
                  "molecules, steps, order,\nsave interval, (unused), print interval, (unused), "
                  "workers, cutoff. For example:\n  1.5e-16 512 3 6 -1 3000 3 0 1 6.212752",
                  variant.summary));
  options.parse();
  const Parameters parameters = choose_parameters(options.size(), variant);
  const int workers = options.workers(parameters.workers);
  if (options.verify()) require_checkable(parameters);
  splash::require_memory((options.verify() ? 5.5 : 1.5) * sizeof(Molecule) * parameters.molecules);
  Layout* layout = variant.make_layout(parameters, workers);
  const std::vector<double> momenta = choose_momenta(options.size(), parameters.molecules);
  print_parameters(parameters, workers);

  auto* simulation = edgedsm::make_shared_object<Simulation>(parameters, momenta, workers, layout);
  edgedsm::run(workers, [simulation](int worker) { simulate(*simulation, worker); });
  print_times(*simulation);
  return options.verify() ? check(*simulation, options) : 0;
}

}  // namespace water
