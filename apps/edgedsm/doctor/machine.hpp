// What this host's kernel and limits allow. Each check tries the thing itself where it can.
#pragma once

#include "doctor/findings.hpp"

namespace edgedsm::command {

void check_kernel(Findings& findings);
void check_limits(Findings& findings);
/// Builds a small lab in a child process.
void check_lab(Findings& findings);

}  // namespace edgedsm::command
