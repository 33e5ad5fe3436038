// The teams that a thread leads. `run_team` itself is declared in core.hpp.
#pragma once

namespace edgedsm::distribute {

/// At the end of a thread that may have run teams.
void forget_teams();

}  // namespace edgedsm::distribute
