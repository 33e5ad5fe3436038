// Finds the file that a program's name stands for.
#pragma once

#include <string>

namespace edgedsm::command {

/// A name with a slash is a path. Any other is a bundled program, or else is looked up in PATH.
/// Throws `Error` if there is nothing to execute, or only an OpenMP program built without EdgeDSM.
std::string find_program(const std::string& name, bool native);

/// The file that this process was started from.
std::string own_path();

}  // namespace edgedsm::command
