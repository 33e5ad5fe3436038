// The micro-benchmark of a TLB shootdown.
#pragma once

#include <optional>

#include "driver/threads/placement.hpp"

namespace edgedsm::command {

/// Those that the calling thread may run on.
multiedge::Cpus allowed_cpus();

/// How much longer it takes to write-protect a page while another core runs a thread of the
/// process. The caller is bound to `own`. It is zero if no other core is `allowed`, and nothing if
/// other programs kept that thread from running.
std::optional<double> time_shootdown(const multiedge::Cpus& own, multiedge::Cpus allowed);

}  // namespace edgedsm::command
