#include "calibrate/calibrate.hpp"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <optional>

#include "calibrate/probes.hpp"
#include "driver/threads/placement.hpp"
#include "flags.hpp"
#include "hosts/remote_nodes.hpp"
#include "lab/lab.hpp"
#include "launch/local_nodes.hpp"
#include "launch/program.hpp"
#include "launch/supervisor.hpp"
#include "output_clash.hpp"
#include "output_file.hpp"
#include "virtual_time/machine_file.hpp"

namespace edgedsm::command {
namespace {

const Supervision calibration_limits{.timeout = 120, .shows_life = false};

std::vector<multiedge::Setting> calibrated_settings(multiedge::Config& config) {
  std::vector<multiedge::Setting> settings = config.settings();
  std::erase_if(settings, [](const multiedge::Setting& setting) {
    const std::string& name = setting.name();
    return name != "link-type" && name != "nics" && name != "raw-helper" && name != "runs";
  });
  return settings;
}

void export_calibrated_settings(multiedge::Config& config) {
  for (const multiedge::Setting& setting : calibrated_settings(config)) {
    checked(::setenv(setting.variable().c_str(), setting.written().c_str(), 1),
            "cannot set a variable");
  }
}

Outcome calibrate_lab(LabPlan& plan, const std::set<std::string>& given,
                      multiedge::Config& config) {
  if (!config.nics.empty()) {
    throw std::invalid_argument("--nics: the lab makes its own interfaces; real ones need --hosts");
  }
  if (multiedge::usable_cpus() < 2) {
    throw std::runtime_error(
        "measuring the lab takes two cores, and this process may use only one");
  }
  const Watch watch = fork_launcher();
  const std::unique_ptr<Cluster> lab = build_lab(plan, 2, given, config);
  export_calibrated_settings(config);
  LocalNodes nodes({.cluster = *lab,
                    .nodes = 2,
                    .first_node = 0,
                    .nodes_here = 2,
                    .program = own_path(),
                    .arguments = {"edgedsm", "calibrate-node"},
                    .signal_mask = watch.inherited_mask});
  return supervise(nodes, *lab, watch, calibration_limits);
}

Outcome calibrate_hosts(HostPlan& plan, multiedge::Config& config) {
  plan.resolve_one_each(config.nics);
  if (plan.hosts.size() < 2) {
    throw std::invalid_argument(
        fmt::format("--hosts {}: it takes two hosts to measure what lies between them", plan.file));
  }
  plan.hosts.resize(2);
  plan.require_nics();
  export_calibrated_settings(config);
  const Watch watch = fork_launcher();
  RemoteNodes nodes(plan, {"", "calibrate-node"}, watch.inherited_mask, false);
  Cluster unchanged;
  return supervise(nodes, unchanged, watch, calibration_limits);
}

}  // namespace

int calibrate(std::span<const std::string> arguments) {
  std::string output;
  HostPlan hosts;
  LabPlan lab{.links = "max"};
  std::vector<multiedge::Setting> lab_settings = lab.settings();
  std::erase_if(lab_settings, [](const auto& setting) { return setting.name() != "offload"; });
  multiedge::Config config;
  const std::vector<SettingGroup> groups{
      {"Output",
       {multiedge::Setting::text("output", output, "the machine file; without one, stdout")}},
      {"Lab", lab_settings},
      {"Real cluster", hosts.settings()},
      {"Transport", calibrated_settings(config)}};
  const auto line = parse_flags(
      {.command = "edgedsm calibrate",
       .description = "Measures the kernel's costs for --virtual-time: in the lab, or on the first "
                      "link between the first two of --hosts.",
       .groups = groups,
       .letters = {{"output", 'o'}}},
      arguments);
  if (!line) return 0;
  if (!line->operands.empty()) {
    throw std::invalid_argument(
        fmt::format("'{0}' is no option; the machine file is given as -o {0}", line->operands[0]));
  }
  if (hosts.file.empty()) hosts.refuse_without_file(line->given);
  if (!hosts.file.empty() && !lab.offload) {
    throw std::invalid_argument("--offload is the lab's; on real hosts `ethtool -K` sets it");
  }
  refuse_output_clashes(groups, own_path(), std::array{own_path()});
  std::optional<OutputFile> file;
  if (!output.empty()) file.emplace("-o", output);

  const Outcome outcome =
      hosts.file.empty() ? calibrate_lab(lab, line->given, config) : calibrate_hosts(hosts, config);
  if (outcome.status != 0) throw Error(outcome.status, outcome.failure);
  const std::string& text = outcome.reports[0];
  parse_machine(text, "the measured costs");
  if (text.find(measured_while_busy) != std::string::npos) {
    fmt::print(stderr,
               "edgedsm: other programs took a share of the cores, so the costs may be off\n");
  }
  file ? file->write(text) : fmt::print("{}", text);
  return 0;
}

int calibrate_as_node() {
  const auto job = multiedge::Job::join();
  // It times the kernel alone, with frames that hold no data.
  multiedge::Config config{.secure = false};
  multiedge::read_environment(calibrated_settings(config));
  try {
    const Measurement measured = measure_machine(*job, config);
    utsname system{};
    ::uname(&system);
    job->report(
        machine_text(measured.machine,
                     fmt::format("a {} link {} {}, Linux {}{}{}", config.link_type,
                                 job->is_on_real_hosts() ? "from host" : "in the lab of",
                                 system.nodename, system.release, measured.disturbed ? ", " : "",
                                 measured.disturbed ? measured_while_busy : "")));
  } catch (const std::exception& error) {
    job->fail(error.what());
  }
  return 0;
}

}  // namespace edgedsm::command
