// The subcommands that turn runs into results. All but `settings` are Python: see evaluation/.
#pragma once

#include <span>
#include <string>

namespace edgedsm::command {

/// Checks a command line of `edgedsm run` without running it, and prints every setting's value.
int settings(std::span<const std::string> arguments);

int sweep(std::span<const std::string> arguments);
int report(std::span<const std::string> arguments);
int compare(std::span<const std::string> arguments);

}  // namespace edgedsm::command
