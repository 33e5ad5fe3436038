// `edgedsm cc`, `c++` and `fortran`: the system's compilers, set up to build a DSM program.
#pragma once

#include <span>
#include <string>

namespace edgedsm::command {

int cc(std::span<const std::string> arguments);
int cxx(std::span<const std::string> arguments);
int fortran(std::span<const std::string> arguments);

}  // namespace edgedsm::command
