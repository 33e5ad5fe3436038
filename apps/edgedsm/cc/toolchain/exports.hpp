// Our libraries, and libstdc++, must find the symbols of libedgedsm-start.a in the program.
#pragma once

#include <string>

#include "cc/tool.hpp"

namespace edgedsm::toolchain {

/// If the linker's options may have hidden those symbols, links `program` again. It then exports
/// them, and otherwise just what it did before.
void restore_exports(command::Tool linker, const std::string& program);

}  // namespace edgedsm::toolchain
