// Finds, by sending probes, which NICs of a real cluster reach which, and with how large a frame.
#pragma once

#include "driver/wiring/wiring.hpp"
#include "multiedge/config.hpp"
#include "multiedge/job.hpp"

namespace multiedge {

/// Collective. Throws if a NIC cannot be opened, or the nodes name different numbers of them.
Wiring survey(Job& job, const Config& config);

/// Collective: `config` with its NICs in the order of the rails, and frames that every path
/// carries. Throws, naming the hosts and NICs, if the NICs do not form rails.
Config fit_to_wiring(Job& job, Config config);

}  // namespace multiedge
