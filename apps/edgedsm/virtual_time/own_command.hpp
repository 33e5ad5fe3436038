// Runs this command again, for a measurement that a projection needs first.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace edgedsm::command {

/// Runs it in a process of its own, with no input and without this run's variables. Returns its
/// standard output, or nothing if it failed.
std::optional<std::string> run_own_command(std::vector<std::string> arguments);

}  // namespace edgedsm::command
