// Fits a job's settings to what the probes find on a real cluster.
#pragma once

#include "driver/wiring/run_probe.hpp"
#include "driver/wiring/wiring.hpp"

namespace multiedge {

/// Collective: `config` with its NICs in the order of the rails, frames that every path carries,
/// and the way in which runs reach this node. Throws, naming the hosts and NICs, if the NICs do not
/// form rails.
Config fit_to_wiring(Job& job, Config config);

/// `config` with that node's NICs in the order of the rails, and the largest frame that they carry.
Config on_rails(const Wiring& wiring, const Wiring::Rails& rails, NodeId node, Config config);
/// Whether `probe_runs` is to settle the `runs` setting.
bool needs_run_probe(const Config& config);
/// Why the links send single frames, and the cure.
std::pair<std::string, std::string> explain(const RunFindings& findings, const Wiring& wiring,
                                            const Wiring::Rails& rails);

}  // namespace multiedge
