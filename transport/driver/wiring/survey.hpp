// Finds, by sending probes, which NICs of a real cluster reach which, and with how large a frame.
#pragma once

#include "driver/wiring/wiring.hpp"
#include "multiedge/config.hpp"
#include "multiedge/job.hpp"

namespace multiedge {

/// Collective. Throws if a NIC cannot be opened, or the nodes name different numbers of them.
Wiring survey(Job& job, const Config& config);

}  // namespace multiedge
