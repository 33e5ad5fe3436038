#include "cc/distribute.hpp"

#include <stdexcept>

namespace edgedsm::command {

std::vector<std::string> distribute_options(const CompilerLine& line,
                                            const std::string& toolchain) {
  if (!line.heap_sanitizer.empty()) {
    throw std::invalid_argument(line.heap_sanitizer +
                                " brings its own malloc, where --distribute needs the shared heap; "
                                "add --native to check the program on one machine, or use --races");
  }
  std::vector<std::string> options{"-B" + toolchain + "/", EDGEDSM_DISTRIBUTE_OPTIONS};
  // It spares each use of a thread-local a call, but a shared library cannot have it.
  if (!line.position_independent && line.goal != CompilerLine::Goal::library)
    options.emplace_back("-ftls-model=local-exec");
  return options;
}

std::vector<std::string> flag_options(const std::string& toolchain) {
  return {"-B" + toolchain + "/flags/", EDGEDSM_FLAG_OPTIONS};
}

}  // namespace edgedsm::command
