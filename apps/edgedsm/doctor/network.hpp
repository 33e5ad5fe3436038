// This host's NICs, and the links between hosts.
#pragma once

#include "doctor/findings.hpp"
#include "multiedge/config.hpp"
#include "multiedge/job.hpp"

namespace edgedsm::command {

/// Checks the NICs that `config` names, or else describes all that are up. It sends nothing.
void check_nics(Findings& findings, const multiedge::Config& config);

/// Collective: probes the named NICs, and reports each link between each pair of hosts.
void check_links(Findings& findings, multiedge::Job& job, const multiedge::Config& config);

}  // namespace edgedsm::command
