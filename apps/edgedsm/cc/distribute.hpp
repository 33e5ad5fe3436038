// What puts our assembler and linker on a compiler's command line.
#pragma once

#include <string>
#include <vector>

#include "cc/command_line.hpp"

namespace edgedsm::command {

/// `toolchain` is the folder of our assembler and linker, which do the rest. Throws for what
/// cannot be distributed.
std::vector<std::string> distribute_options(const CompilerLine& line, const std::string& toolchain);
/// For any other program that GCC builds: they make its `volatile` flags work.
std::vector<std::string> flag_options(const std::string& toolchain);

}  // namespace edgedsm::command
