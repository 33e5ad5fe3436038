// The command line, the report and the verdict.
#pragma once

#include <string_view>

#include "simulation.hpp"

namespace water {

struct Variant {
  std::string_view summary;
  int bench_molecules;
  /// Puts the layout in shared memory, or refuses that number of workers.
  Layout* (*make_layout)(const Parameters& parameters, int workers);
};

int run(int argc, char** argv, const Variant& variant);

}  // namespace water
