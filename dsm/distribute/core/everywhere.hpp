// Which addresses are the program's, and so hold the same on every node.
#pragma once

#include "core/core.hpp"
#include "core/libraries.hpp"

namespace edgedsm::distribute {

/// Whether the address is in shared memory, in the executable or in one of the program's libraries.
inline bool is_everywhere(const volatile void* address) {
  return is_shared(address) || libraries.at(address) != nullptr;
}

}  // namespace edgedsm::distribute
