#include "driver/wiring/fit.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "driver/hardware.hpp"
#include "driver/wiring/survey.hpp"
#include "link/run_headers.hpp"
#include "link/socket_filter.h"
#include "settings/lists.hpp"

namespace multiedge {

Config on_rails(const Wiring& wiring, const Wiring::Rails& rails, NodeId node, Config config) {
  const std::vector<double> weights = parse_weights(config.weights);
  const bool weighted = weights.size() == wiring.nics_each();
  config.nics.clear();
  if (weighted) config.weights.clear();
  for (const std::size_t nic : rails.nics[index(node)]) {
    const char* comma = config.nics.empty() ? "" : ",";
    config.nics += comma + wiring.nic({index(node), nic}).name;
    if (weighted) config.weights += fmt::format("{}{}", comma, weights[nic]);
  }
  config.frame_bytes = static_cast<std::int64_t>(rails.frame_bytes);
  return config;
}

bool needs_run_probe(const Config& config) {
  return config.runs == "auto" && config.link_type == "packet" && can_send_runs(config) &&
         static_cast<std::size_t>(config.frame_bytes) >= least_mtu_for_runs;
}

std::pair<std::string, std::string> explain(const RunFindings& findings, const Wiring& wiring,
                                            const Wiring::Rails& rails) {
  if (findings.cause == RunFindings::Cause::kernel) {
    return {fmt::format("the kernel of host {} sends no runs through a packet socket",
                        wiring.nodes[findings.from].host),
            "use Linux 6.2 or later, or --link-type udp"};
  }
  const auto end = [&](std::size_t node) {
    return wiring.name({node, rails.nics[node][findings.link]});
  };
  return {fmt::format("runs from {} do not reach {}", end(findings.from), end(findings.to)),
          fmt::format("let UDP for 224.0.0.254, ports {} and {}, through to unicast MAC addresses, "
                      "and see that --raw-helper is of this version",
                      MULTIEDGE_RUN_PORT, MULTIEDGE_RUN_PORT + 1)};
}

Config fit_to_wiring(Job& job, Config config) {
  const Wiring wiring = survey(job, config);
  const Wiring::Rails rails = wiring.rails();
  if (!rails.problem.empty()) throw std::runtime_error(rails.problem);
  config = on_rails(wiring, rails, job.self(), std::move(config));

  const auto say = [&](const std::string& notice) {
    if (index(job.self()) == 0) fmt::print(stderr, "edgedsm: {}\n", notice);
  };
  if (rails.frame_bytes < wiring.least_frame_bytes()) {
    say(
        fmt::format("the NICs send frames of {} bytes, but only {} get through; `edgedsm doctor "
                    "--hosts` shows where",
                    wiring.least_frame_bytes(), rails.frame_bytes));
  }
  if (!rails.detour.empty()) say(fmt::format("{}; {}", rails.detour, Wiring::arp_cure));
  if (needs_run_probe(config)) {
    const RunFindings findings = probe_runs(job, config);
    config.runs = name_of(findings.runs[index(job.self())]);
    if (findings.cause != RunFindings::Cause::none) {
      const auto [cause, cure] = explain(findings, wiring, rails);
      say(fmt::format("{}, so frames go one by one; {}. --runs off ends this notice", cause, cure));
    }
  } else if (config.runs == "auto" && config.link_type != "udp") {
    config.runs = "off";
  }
  return config;
}

}  // namespace multiedge
