// What `--distribute` adds to a compiler's command line.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cc/command_line.hpp"

namespace edgedsm::command {

inline constexpr std::string_view no_shared_library =
    "--distribute cannot build a shared library, whose variables would be private to each node; "
    "build a static one";

/// `toolchain` is the folder of our assembler and linker, which do the rest. Throws for what
/// cannot be distributed.
std::vector<std::string> distribute_options(const CompilerLine& line, const std::string& toolchain);

}  // namespace edgedsm::command
