#include "run/run.hpp"

#include <cstdio>
#include <memory>
#include <optional>

#include "lab/lab.hpp"
#include "output_file.hpp"
#include "run/options.hpp"
#include "run/processes.hpp"
#include "run/program.hpp"
#include "run/statistics.hpp"
#include "run/supervisor.hpp"

namespace edgedsm::command {
namespace {

std::unique_ptr<Cluster> build_cluster(RunOptions& options) {
  if (options.native) return std::make_unique<Cluster>();
  return build_lab(options.lab, options.nodes, options.given, options.transport);
}

Outcome run_job(RunOptions& options, const std::string& program, const Watch& watch) {
  const std::unique_ptr<Cluster> cluster = build_cluster(options);
  options.export_to_nodes();
  Outcome outcome = supervise(
      {.cluster = *cluster,
       .nodes = static_cast<std::size_t>(options.nodes),
       .program = program,
       .arguments = options.command,
       .signal_mask = watch.inherited_mask},
      watch,
      {.timeout = options.timeout > 0 ? options.timeout : never, .shows_life = !options.quiet});
  outcome.kernel = cluster->counters();
  return outcome;
}

}  // namespace

int run(std::span<const std::string> arguments) {
  std::optional<RunOptions> options = RunOptions::parse(arguments);
  if (!options) return 0;
  const std::string program = find_program(options->command.front(), options->native);
  std::optional<OutputFile> stats_file;
  if (!options->stats.empty()) stats_file.emplace("--stats", options->stats);

  Outcome outcome = run_job(*options, program, fork_launcher());

  const RunStatistics statistics = gather_statistics(*options, outcome);
  if (!options->quiet) std::fputs(statistics.summary.c_str(), stderr);
  if (outcome.status != 0) std::fprintf(stderr, "edgedsm: %s\n", outcome.failure.c_str());
  if (stats_file) stats_file->write(statistics.json);
  return outcome.status;
}

}  // namespace edgedsm::command
