// What `--distribute` adds to a compiler's command line.
#pragma once

#include <string>
#include <vector>

#include "cc/command_line.hpp"

namespace edgedsm::command {

/// `toolchain` is the folder of our assembler and linker, which do the rest. Throws for a goal that
/// cannot be distributed.
std::vector<std::string> distribute_options(const CompilerLine& line, const std::string& toolchain);

}  // namespace edgedsm::command
