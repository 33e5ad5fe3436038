#include "doctor/network.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <memory>

#include "driver/hardware.hpp"
#include "driver/wiring/fit.hpp"
#include "driver/wiring/survey.hpp"
#include "link/interface.hpp"
#include "link/raw_socket.hpp"
#include "settings/lists.hpp"

namespace edgedsm::command {
namespace {

using multiedge::Config;
using multiedge::Interface;
using multiedge::Wiring;

std::string describe(const Interface& nic) {
  const auto speed = nic.megabits_per_second();
  const auto numa = nic.numa_node();
  return fmt::format("{}, MTU {}, {}", speed ? fmt::format("{} Mbit/s", *speed) : "speed unknown",
                     nic.mtu(), numa ? fmt::format("NUMA node {}", *numa) : "no NUMA node");
}

void check_named_nic(Findings& findings, const std::string& name, const Config& config) {
  try {
    const Interface nic(name);
    // As a job opens it. Nothing is sent.
    multiedge::open_link(config.link_type, multiedge::options_for(config, name));
    if (nic.has_carrier()) return findings.ok(name, describe(nic));
    findings.fail(name, "no carrier", "check its cable and its switch port");
  } catch (const std::runtime_error& error) {
    findings.fail(name, error.what());
  }
}

void list_nics(Findings& findings) {
  const std::unique_ptr<struct if_nameindex, decltype(&if_freenameindex)> all(::if_nameindex(),
                                                                              ::if_freenameindex);
  for (auto* entry = all.get(); entry != nullptr && entry->if_index != 0; ++entry) {
    if (std::string_view(entry->if_name) == "lo") continue;
    try {
      const Interface nic(entry->if_name);
      findings.ok(nic.name(), describe(nic) + (nic.has_carrier() ? "" : ", no carrier"));
    } catch (const std::runtime_error&) {
      findings.ok(entry->if_name, "down");
    }
  }
}

void check_raw_sockets(Findings& findings, const Config& config) {
  try {
    multiedge::open_raw_socket(config.raw_helper);
    findings.ok("raw sockets", "allowed");
  } catch (const std::runtime_error& error) {
    if (!config.nics.empty()) return findings.fail("raw sockets", error.what());
    findings.warn("raw sockets", "not allowed; only a real cluster needs them", error.what());
  }
}

/// One rail between two hosts.
void report_path(Findings& findings, const Wiring& wiring, std::size_t rail, Wiring::End one,
                 Wiring::End other) {
  const std::size_t bytes = wiring.carries(one, other);
  const std::string subject = fmt::format("link {}", rail);
  const std::string fact =
      fmt::format("{} and {}: frames of {} bytes", wiring.name(one), wiring.name(other), bytes);
  const std::size_t least = wiring.least_frame_bytes();
  if (bytes >= least) return findings.ok(subject, fact);
  findings.warn(subject, fmt::format("{}, though the NICs send {}", fact, least),
                "raise the MTU of the switches and routers between them");
}

void report_smallest_mtu(Findings& findings, const Wiring& wiring) {
  Wiring::End smallest{};
  std::size_t most = 0;
  for (std::size_t node = 0; node < wiring.nodes.size(); ++node) {
    for (std::size_t nic = 0; nic < wiring.nics_each(); ++nic) {
      const std::size_t bytes = wiring.nic({node, nic}).frame_bytes;
      most = std::max(most, bytes);
      if (bytes < wiring.nic(smallest).frame_bytes) smallest = {node, nic};
    }
  }
  if (const std::size_t least = wiring.nic(smallest).frame_bytes; least < most) {
    findings.warn("MTU",
                  fmt::format("{} holds every link to frames of {} bytes, where others allow {}",
                              wiring.name(smallest), least, most),
                  "give all NICs one MTU, as in `ip link set NIC mtu 9000`");
  }
}

void report_runs(Findings& findings, multiedge::Job& job, const Wiring& wiring,
                 const Wiring::Rails& rails, const Config& config) {
  const multiedge::RunFindings found = multiedge::probe_runs(job, config);
  if (found.cause != multiedge::RunFindings::Cause::none) {
    const auto [cause, cure] = multiedge::explain(found, wiring, rails);
    return findings.warn("runs", cause + ", so frames go one by one", cure);
  }
  for (std::size_t node = 0; node < found.runs.size(); ++node) {
    const std::string& host = wiring.nodes[node].host;
    findings.ok("runs", found.runs[node] == multiedge::Runs::whole
                            ? fmt::format("they reach host {} whole", host)
                            : fmt::format("they reach host {} cut into frames; `ethtool -K NIC gro "
                                          "on` may join them again",
                                          host));
  }
}

}  // namespace

void check_nics(Findings& findings, const Config& config) {
  if (config.link_type != "udp") check_raw_sockets(findings, config);
  if (config.nics.empty()) list_nics(findings);
  for (const std::string& name : multiedge::parse_nics(config.nics)) {
    check_named_nic(findings, name, config);
  }
}

void check_links(Findings& findings, multiedge::Job& job, const Config& config) {
  const Wiring wiring = multiedge::survey(job, config);
  const Wiring::Rails rails = wiring.rails();
  for (std::size_t rail = 0; rail < wiring.nics_each(); ++rail) {
    for (std::size_t one = 0; one < rails.nics.size(); ++one) {
      for (std::size_t other = one + 1; other < rails.nics.size(); ++other) {
        report_path(findings, wiring, rail, {one, rails.nics[one][rail]},
                    {other, rails.nics[other][rail]});
      }
    }
  }
  report_smallest_mtu(findings, wiring);
  if (!rails.detour.empty()) findings.warn("ARP", rails.detour, Wiring::arp_cure);
  if (!rails.problem.empty()) return findings.fail("links", rails.problem);
  const Config fitted = multiedge::on_rails(wiring, rails, job.self(), config);
  if (multiedge::needs_run_probe(fitted)) report_runs(findings, job, wiring, rails, fitted);
}

}  // namespace edgedsm::command
