// The command line, the report and the verdict.
#pragma once

#include <string_view>

#include "simulation.hpp"

namespace barnes {

/// The whole of a program but its way to build the tree, which `make_builder` puts in shared
/// memory.
int run(int argc, char** argv, std::string_view summary,
        TreeBuilder* (*make_builder)(int bodies, int workers));

}  // namespace barnes
