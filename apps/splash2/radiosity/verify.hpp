#pragma once

#include <span>

#include "solver.hpp"

namespace radiosity {

/// Checks the solution, by plain recursion on `main`. `surfaces` are the model's triangles before
/// the BSP tree split them. Returns the exit status.
int verify(const Shared& solution, std::span<const Patch> surfaces);

}  // namespace radiosity
