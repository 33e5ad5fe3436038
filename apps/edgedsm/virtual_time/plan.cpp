#include "virtual_time/plan.hpp"

#include <fmt/core.h>

#include <stdexcept>

namespace edgedsm::command {

std::vector<multiedge::Setting> VirtualPlan::settings() {
  using multiedge::Setting;
  return {
      Setting::toggle("virtual-time", on, "project the time that a real cluster would take"),
      Setting::integer("cores", cores, 0, 4096,
                       "cores on each node; by default its workers and one more"),
      Setting::real(
          "cpu-speed", cpu_speed, 0.0001, 1000,
          "the projected processor's speed over this machine's; 2 halves the computing time"),
      Setting::text("machine", machine,
                    "file of costs from `edgedsm calibrate`; without one, this machine's lab"),
      Setting::text(
          "reference", reference,
          "statistics of the same command on one node with as many workers in all, from "
          "which the computing is charged; none keeps a bundled program from making its own"),
      Setting::integer("lead-us", lead_us, 100, 100'000,
                       "most CPU time by which a computing thread gets ahead of the others"),
      Setting::integer("slack-us", slack_us, 0, 100'000,
                       "for a reference: how far out of order the workers may take locks, which "
                       "spares the host switching between them"),
      Setting::integer("link-burst-us", link_burst_us, 0, 100'000,
                       "idle time that a link can make up for; the lab's shaped links have 1000"),
  };
}

void VirtualPlan::resolve(const std::set<std::string>& given, const multiedge::Config& transport,
                          bool native) {
  if (!on) {
    for (const multiedge::Setting& setting : settings()) {
      if (setting.name() == "virtual-time" || !given.contains(setting.name())) continue;
      throw std::invalid_argument(
          fmt::format("--{} applies only with --virtual-time", setting.name()));
    }
    return;
  }
  const auto refuse = [](bool found, const char* option, const char* reason) {
    if (!found) return;
    throw std::invalid_argument(
        fmt::format("{} cannot be combined with --virtual-time: {}", option, reason));
  };
  refuse(given.contains("hosts"), "--hosts", "it models a cluster on this machine");
  refuse(native, "--native", "only the DSM's threads have virtual clocks; try -n 1 -t THREADS");
  refuse(given.contains("lab"), "--lab", "its network is a model, and needs no namespaces");
  refuse(given.contains("link-type"), "--link-type",
         "give it to `edgedsm calibrate`, and that file to --machine");
  refuse(given.contains("offload"), "--offload",
         "give it to `edgedsm calibrate`, and that file to --machine");
  refuse(transport.copy_mode == "map", "--copy-mode map", "a modelled link has no pages to move");
  if (cores == 0 && given.contains("cores"))
    throw std::invalid_argument("--cores 0: a node needs a core");
  if (cores == 0) cores = transport.threads + 1;
  if (!machine.empty()) costs = read_machine(machine);
}

}  // namespace edgedsm::command
