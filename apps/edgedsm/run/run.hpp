// `edgedsm run`: one program on every node of a cluster.
#pragma once

#include <span>
#include <string>

namespace edgedsm::command {

/// Gives the job's exit status.
int run(std::span<const std::string> arguments);

}  // namespace edgedsm::command
