#include "doctor/doctor.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cstdlib>

#include "doctor/machine.hpp"
#include "doctor/network.hpp"
#include "doctor/trial.hpp"
#include "flags.hpp"
#include "hosts/remote_nodes.hpp"
#include "launch/supervisor.hpp"

namespace edgedsm::command {
namespace {

using multiedge::Config;
using multiedge::Setting;

std::vector<Setting> link_settings(Config& config) {
  std::vector<Setting> settings = config.settings();
  std::erase_if(settings, [](const Setting& setting) {
    const std::string& name = setting.name();
    return name != "link-type" && name != "nics" && name != "raw-helper";
  });
  return settings;
}

int conclude(const std::string& text) {
  const bool failed = Findings::shows_failure(text);
  fmt::print("{}{}\n", text, failed ? "Some checks failed." : "No check failed.");
  return failed ? status::failure : 0;
}

int examine_here(const Config& config) {
  Findings findings;
  check_kernel(findings);
  check_limits(findings);
  check_lab(findings);
  check_nics(findings, config);
  return conclude("this machine\n" + findings.text());
}

Outcome run_on_each_host(const HostPlan& plan, const char* subcommand, const Watch& watch) {
  RemoteNodes nodes(plan, {"", subcommand}, watch.inherited_mask, false);
  Cluster unchanged;
  return supervise(nodes, unchanged, watch, {.shows_life = false});
}

/// Only a job shows whether the hosts' libraries and settings fit together.
std::string examine_job(const HostPlan& plan, const Watch& watch) {
  Findings findings;
  if (std::ranges::count(plan.hosts, "", &Host::nics) != 0) {
    findings.warn("job", "not tried", "name each host's interfaces, with --nics or nics=");
  } else if (const Outcome job = run_on_each_host(plan, "doctor-job", watch); job.status != 0) {
    findings.fail("job", job.failure);
  } else {
    findings.ok("job", "a node on each host shares memory with the others");
  }
  return "cluster\n" + findings.text();
}

int examine_hosts(HostPlan& plan, Config& config) {
  plan.resolve_one_each(config.nics);
  for (const Setting& setting : link_settings(config)) {
    checked(::setenv(setting.variable().c_str(), setting.written().c_str(), 1),
            "cannot set a variable");
  }
  const Watch watch = fork_launcher();
  const Outcome outcome = run_on_each_host(plan, "doctor-node", watch);

  std::string text;
  for (std::size_t host = 0; host < plan.hosts.size(); ++host) {
    if (outcome.reports[host].empty()) continue;
    text += fmt::format("host {}\n{}", plan.hosts[host].name, outcome.reports[host]);
  }
  if (outcome.status != 0) {
    Findings findings;
    findings.fail("start", outcome.failure);
    text += "cluster\n" + findings.text();
  }
  if (!Findings::shows_failure(text)) text += examine_job(plan, watch);
  return conclude(text);
}

/// Collective. Gives the findings about the whole cluster.
std::string examine_links(multiedge::Job& job, const Config& config, bool healthy) {
  Findings findings;
  const auto states = job.exchange(!healthy ? "failed" : config.nics.empty() ? "unnamed" : "ready");
  if (std::ranges::count(states, "failed") != 0) {
    findings.warn("links", "not probed", "mend the failures on the hosts first");
  } else if (std::ranges::count(states, "unnamed") != 0) {
    findings.warn("links", "not probed", "name each host's interfaces, with --nics or nics=");
  } else {
    try {
      check_links(findings, job, config);
    } catch (const std::runtime_error& error) {
      job.fail(error.what());
    }
  }
  return "between the hosts\n" + findings.text();
}

}  // namespace

int doctor(std::span<const std::string> arguments) {
  HostPlan plan;
  Config config;
  const auto line = parse_flags(
      {.command = "edgedsm doctor",
       .description = "Checks this machine, or each of --hosts and the links between them.",
       .groups = {{"Real cluster", plan.settings()}, {"Transport", link_settings(config)}}},
      arguments);
  if (!line) return 0;
  if (!line->operands.empty()) {
    throw std::invalid_argument(
        fmt::format("'{0}' is no option; a host file is given as --hosts {0}", line->operands[0]));
  }
  if (!plan.file.empty()) return examine_hosts(plan, config);
  plan.refuse_without_file(line->given);
  return examine_here(config);
}

void join_trial_job() {
  // The doctor has said what the job would, and a failure comes over the control channel.
  const Descriptor nothing(checked(::open("/dev/null", O_WRONLY | O_CLOEXEC), "/dev/null"));
  ::dup2(nothing.get(), STDERR_FILENO);
  become_trial_job();
}

int examine_as_node() {
  const auto job = multiedge::Job::join();
  Config config;
  multiedge::read_environment(config.settings());
  Findings findings;
  check_kernel(findings);
  check_limits(findings);
  check_nics(findings, config);
  std::string text = findings.text();
  if (job->nodes() > 1) {
    const std::string links = examine_links(*job, config, !Findings::shows_failure(text));
    if (index(job->self()) == job->nodes() - 1) text += links;
  }
  job->report(text);
  return 0;
}

}  // namespace edgedsm::command
