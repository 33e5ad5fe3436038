// FMM: the adaptive fast multipole method, in two dimensions.
#include <fmt/core.h>

#include <cstdio>
#include <string>

#include "check.hpp"
#include "work.hpp"

namespace fmm {
namespace {

constexpr std::string_view summary =
    "Particles in the plane, by the adaptive fast multipole method.\n"
    "Without --size, standard input holds nine lines: 'one cluster' or 'two cluster', 'uniform' "
    "or\n"
    "'plummer', particles, precision, workers, steps, time step, softening, 'cost zones'.";

Parameters choose_parameters(splash::Size size) {
  if (size != splash::Size::original) return ready_made(size);
  auto input = splash::TextReader::open("-", std::size_t{1} << 16);
  return read_parameters(input);
}

void print_parameters(const Parameters& parameters, int workers) {
  fmt::print("Creating a {} cluster, {} distribution for {} particles\n",
             parameters.clusters == 1 ? "one" : "two",
             parameters.model == Model::plummer ? "non uniform" : "uniform", parameters.particles);
  fmt::print("Starting FMM with {} processor{} and {} terms\n", workers, workers == 1 ? "" : "s",
             parameters.terms());
  if (parameters.asks_for_bisection) fmt::print("There is no ORB partitioning: using cost zones\n");
}

std::string times_table(std::span<const PhaseTimes> times) {
  constexpr const char* row = "{:>5} {:>12} {:>12} {:>12} {:>12} {:>12} {:>12} {:>12}\n";
  std::string table = fmt::format(row, "", "Track", "Tree", "List", "Part", "Pass", "Inter", "Bar");
  table += fmt::format(row, "Proc", "Time", "Time", "Time", "Time", "Time", "Time", "Time");
  for (std::size_t worker = 0; worker < times.size(); ++worker) {
    const PhaseTimes& own = times[worker];
    table += fmt::format(row, worker, own.total(), own.tree, own.lists, own.partition, own.passes,
                         own.interactions, own.barriers);
  }
  return table;
}

/// The run is worth reporting even if the file cannot be written.
void write_times_file(const std::string& table) {
  std::FILE* file = std::fopen("times", "w");
  const bool written = file != nullptr && std::fputs(table.c_str(), file) >= 0;
  if ((file != nullptr && std::fclose(file) != 0) || !written) {
    std::perror("fmm: cannot write the file 'times'");
  }
}

void print_times(const Simulation& simulation, bool all_workers) {
  const std::span<const PhaseTimes> times = simulation.times;
  fmt::print("\n                                   PROCESS STATISTICS\n{}",
             times_table(all_workers ? times : times.first(1)));
  simulation.team.print_timing_information();
  fmt::print("\nTotal time for steps 3 to {} : {:12}\n\n", simulation.parameters.steps,
             times.front().total());
}

void print_positions(std::span<const Particle> all) {
  fmt::print("                   PARTICLE POSITIONS\n\n");
  for (std::size_t index = 0; index < all.size(); ++index) {
    fmt::print("P {:6} : Pos = ({:12.5f}, {:12.5f})\n", index, all[index].position[0],
               all[index].position[1]);
  }
}

int program(int argc, char** argv) {
  splash::Options options(argc, argv, summary);
  bool show_positions = false;
  bool show_all_workers = false;
  options.toggle("-o", show_positions, "print the final positions");
  options.toggle("-s", show_all_workers, "print every worker's times");
  options.parse();
  const Parameters parameters = choose_parameters(options.size());
  const int workers = options.workers(parameters.workers);
  particles::require_an_item_each(workers, parameters.particles, "particles");
  const double bytes_each = sizeof(Particle) + sizeof(Box) / 10.0;
  splash::require_memory((options.verify() ? 3 : 1.5) * bytes_each * parameters.particles);
  print_parameters(parameters, workers);

  auto* simulation = edgedsm::make_shared_object<Simulation>(parameters, workers);
  edgedsm::run(workers, [simulation](int worker) { simulate(*simulation, worker); });
  fmt::print("Finished FMM\n");
  print_times(*simulation, show_all_workers);
  if (options.size() == splash::Size::original) write_times_file(times_table(simulation->times));
  if (show_positions) print_positions(simulation->particles);
  return options.verify() ? check(*simulation, options) : 0;
}

}  // namespace
}  // namespace fmm

int main(int argc, char** argv) { return splash::run_main(argc, argv, fmm::program); }
