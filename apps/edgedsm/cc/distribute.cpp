#include "cc/distribute.hpp"

#include <stdexcept>

namespace edgedsm::command {

std::vector<std::string> distribute_options(const CompilerLine& line,
                                            const std::string& toolchain) {
  if (line.goal == CompilerLine::Goal::library) {
    throw std::invalid_argument(std::string(no_shared_library));
  }
  if (!line.heap_sanitizer.empty()) {
    throw std::invalid_argument(line.heap_sanitizer +
                                " brings its own malloc, where --distribute needs the shared heap; "
                                "add --native to check the program on one machine, or use --races");
  }
  return {"-B" + toolchain + "/", EDGEDSM_DISTRIBUTE_OPTIONS};
}

}  // namespace edgedsm::command
