// Keeps a job's result files from replacing its program, its inputs or each other.
#pragma once

#include <span>
#include <string>

#include "flags.hpp"

namespace edgedsm::command {

/// Throws `std::invalid_argument` if a setting among `groups` names a file to write that the job
/// also uses otherwise, under any name. `program` is the file that `command` starts.
void refuse_output_clashes(std::span<const SettingGroup> groups, const std::string& program,
                           std::span<const std::string> command);

}  // namespace edgedsm::command
