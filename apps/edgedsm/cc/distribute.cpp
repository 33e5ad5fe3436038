#include "cc/distribute.hpp"

#include <stdexcept>

namespace edgedsm::command {

std::vector<std::string> distribute_options(const CompilerLine& line,
                                            const std::string& toolchain) {
  if (line.goal == CompilerLine::Goal::library) {
    throw std::invalid_argument(
        "--distribute cannot build a shared library, whose variables would be private to each "
        "node; build a static one");
  }
  return {"-B" + toolchain + "/"};
}

}  // namespace edgedsm::command
