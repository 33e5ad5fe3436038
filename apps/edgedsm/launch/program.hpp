// Finds the file that a program's name stands for.
#pragma once

#include <string>

namespace edgedsm::command {

/// A name with a slash is a path. Any other is a bundled program, or else is looked up in PATH.
/// Throws `Error` if there is nothing to execute, or only an OpenMP program built without EdgeDSM.
std::string find_program(const std::string& name, bool native);

/// Whether the name stands for one of the bundled SPLASH-2 programs.
bool is_splash_program(const std::string& name);
/// The file that this process was started from.
std::string own_path();

}  // namespace edgedsm::command
