#include "run/options.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <stdexcept>

#include "system.hpp"

namespace edgedsm::command {
namespace {

using multiedge::Setting;

ShortHelp short_help() {
  return {.settings = {"nodes", "threads", "native", "stats", "timeout", "sharing", "links",
                       "virtual-time", "hosts"},
          .examples = R"(Examples:
  edgedsm run -n 4 fft --verify              a bundled program, on this machine
  edgedsm run -n 16 --virtual-time lu        project its time on 16 nodes
  edgedsm run --hosts hosts.txt -t 8 ./app   your program, on a real cluster

To spread an unmodified OpenMP or pthreads program over the nodes, build it with
--distribute, as in `edgedsm cc --distribute -O2 -fopenmp app.c -o app`.)"};
}

void resolve_native(RunOptions& options) {
  if (options.given.contains("nodes") && options.nodes != 1) {
    throw std::invalid_argument(
        fmt::format("--native runs one process, not {} nodes; -t sets its threads", options.nodes));
  }
  options.nodes = 1;
  for (const Setting& setting : options.lab.settings()) {
    if (!options.given.contains(setting.name())) continue;
    throw std::invalid_argument(
        fmt::format("--native uses no network, so --{} does not apply", setting.name()));
  }
}

void resolve_hosts(RunOptions& options) {
  if (options.native) {
    throw std::invalid_argument("--native runs one process here, so --hosts does not apply");
  }
  for (const Setting& setting : options.lab.settings()) {
    if (!options.given.contains(setting.name())) continue;
    throw std::invalid_argument(
        fmt::format("--{} sets up the lab, so it does not apply with --hosts", setting.name()));
  }
  options.hosts.resolve(options.given.contains("nodes") ? options.nodes : 0,
                        options.transport.nics);
  options.nodes = static_cast<std::int64_t>(options.hosts.host_of_each_node().size());
  if (options.nodes > 1) options.hosts.require_nics();
}

void resolve_here(RunOptions& options) {
  options.hosts.refuse_without_file(options.given);
  if (!options.transport.nics.empty()) {
    throw std::invalid_argument("--nics: the lab makes its own interfaces; --links says how many");
  }
  if (options.native) {
    resolve_native(options);
  } else {
    options.lab.resolve(options.nodes, options.given, options.transport);
  }
}

}  // namespace

std::optional<RunOptions> RunOptions::parse(std::span<const std::string> arguments) {
  RunOptions options;
  auto line = parse_flags(
      {.command = "edgedsm run",
       .operands = "PROGRAM [ARGS...]",
       .description =
           "Runs PROGRAM, a path or a bundled program's name, on every node of a cluster.",
       .groups = options.groups(),
       .letters = {{"nodes", 'n'}, {"threads", 't'}, {"quiet", 'q'}},
       .short_help = short_help()},
      arguments);
  if (!line) return std::nullopt;
  options.command = std::move(line->operands);
  options.given = std::move(line->given);

  if (options.command.empty()) {
    throw std::invalid_argument("name a program to run, as in `edgedsm run -n 4 fft --verify`");
  }
  options.dsm.check_policy();
  // Nobody else can see the frames of a lab.
  if (options.hosts.file.empty() && !options.given.contains("secure")) {
    options.transport.secure = false;
  }
  options.virtual_time.resolve(options.given, options.transport, options.native);
  options.hosts.file.empty() ? resolve_here(options) : resolve_hosts(options);
  options.dsm.check_memory_nodes(options.nodes);
  return options;
}

std::vector<SettingGroup> RunOptions::groups() {
  return {
      {"Job",
       {
           Setting::integer("nodes", nodes, 1, max_nodes, "nodes in the job"),
           Setting::toggle("native", native, "run without the DSM, on -t OpenMP threads"),
           Setting::text("stats", stats, "write the statistics to this file, in JSON"),
           Setting::real("timeout", timeout, 0, 1e9,
                         "end the job after this many seconds; 0 is never"),
           Setting::toggle("quiet", quiet, "print no closing table and no progress messages"),
       }},
      {"Profiles", profiles.settings()},
      {"Lab", lab.settings()},
      {"Virtual time", virtual_time.settings()},
      {"Real cluster", hosts.settings()},
      {"Transport", transport.settings()},
      {"DSM", dsm.settings()},
  };
}

void RunOptions::export_to_nodes() {
  for (const auto& settings : {transport.settings(), dsm.settings()}) {
    for (const Setting& setting : settings) {
      checked(::setenv(setting.variable().c_str(), setting.written().c_str(), 1),
              "cannot set a variable");
    }
  }
}

}  // namespace edgedsm::command
