// `edgedsm agent`: what ssh starts on each host. It runs that host's nodes for the launcher.
#pragma once

namespace edgedsm::command {

/// When the launcher goes or falls silent, the agent ends the nodes and whatever they started.
int serve_as_agent();

}  // namespace edgedsm::command
