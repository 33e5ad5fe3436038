#include "run/run.hpp"

#include <cstdio>
#include <memory>
#include <optional>

#include "hosts/remote_nodes.hpp"
#include "lab/lab.hpp"
#include "launch/local_nodes.hpp"
#include "launch/processes.hpp"
#include "launch/program.hpp"
#include "launch/supervisor.hpp"
#include "output_clash.hpp"
#include "output_file.hpp"
#include "profile/profiles.hpp"
#include "run/options.hpp"
#include "run/statistics.hpp"
#include "virtual_time/virtual_cluster.hpp"

namespace edgedsm::command {
namespace {

std::unique_ptr<Cluster> build_cluster(RunOptions& options) {
  if (options.native) return std::make_unique<Cluster>();
  return build_lab(options.lab, options.nodes, options.given, options.transport);
}

Supervision supervision_of(const RunOptions& options, Profiles& profiles) {
  return {.timeout = options.timeout > 0 ? options.timeout : never,
          .shows_life = !options.quiet,
          .on_post = std::bind_front(&Profiles::take, &profiles)};
}

Outcome run_on_hosts(RunOptions& options, const Watch& watch, const Supervision& supervision) {
  options.export_to_nodes();
  RemoteNodes nodes(options.hosts, options.command, watch.inherited_mask);
  Cluster unchanged;
  return supervise(nodes, unchanged, watch, supervision);
}

Outcome run_here(RunOptions& options, Cluster& cluster, const std::string& program,
                 const Watch& watch, const Supervision& supervision) {
  options.export_to_nodes();
  const auto count = static_cast<std::size_t>(options.nodes);
  LocalNodes nodes({.cluster = cluster,
                    .nodes = count,
                    .first_node = 0,
                    .nodes_here = count,
                    .program = program,
                    .arguments = options.command,
                    .signal_mask = watch.inherited_mask});
  Outcome outcome = supervise(nodes, cluster, watch, supervision);
  outcome.kernel = cluster.counters();
  return outcome;
}

}  // namespace

int run(std::span<const std::string> arguments) {
  std::optional<RunOptions> options = RunOptions::parse(arguments);
  if (!options) return 0;
  // Each host of a real cluster finds the program for itself.
  const bool here = options->hosts.file.empty();
  const std::string program = here ? find_program(options->command.front(), options->native) : "";
  refuse_output_clashes(options->groups(), here ? program : options->command.front(),
                        options->command);
  std::optional<OutputFile> stats_file;
  if (!options->stats.empty()) stats_file.emplace("--stats", options->stats);

  Profiles profiles(options->profiles, options->nodes, options->native, options->stats,
                    options->virtual_time.on);
  const Supervision supervision = supervision_of(*options, profiles);

  std::optional<Reference> reference;
  std::optional<VirtualCluster> model;
  if (options->virtual_time.on) {
    model.emplace(options->virtual_time, options->lab, options->nodes, options->transport,
                  reference.emplace(*options, program));
  }

  const Watch watch = fork_launcher();
  Outcome outcome = model ? run_here(*options, *model, program, watch, supervision)
                    : here
                        ? run_here(*options, *build_cluster(*options), program, watch, supervision)
                        : run_on_hosts(*options, watch, supervision);

  const Projection projection =
      model ? describe_projection(model->board(), *reference, profiles.names(), outcome.status != 0)
            : Projection();
  const std::optional<SharingReport> sharing = profiles.sharing();
  const RunStatistics statistics =
      gather_statistics(*options, outcome, sharing ? sharing->json() : "", projection);
  if (!options->quiet) std::fputs(statistics.summary.c_str(), stderr);
  if (sharing) std::fputs(sharing->text().c_str(), stderr);
  if (outcome.status != 0) std::fprintf(stderr, "edgedsm: %s\n", outcome.failure.c_str());
  if (stats_file) stats_file->write(statistics.json);
  profiles.write_files();
  return outcome.status;
}

}  // namespace edgedsm::command
