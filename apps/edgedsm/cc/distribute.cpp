#include "cc/distribute.hpp"

#include <stdexcept>

namespace edgedsm::command {

std::vector<std::string> distribute_options(const CompilerLine& line,
                                            const std::string& toolchain) {
  if (line.goal == CompilerLine::Goal::library) {
    throw std::invalid_argument(std::string(no_shared_library));
  }
  return {"-B" + toolchain + "/", EDGEDSM_DISTRIBUTE_OPTIONS};
}

}  // namespace edgedsm::command
