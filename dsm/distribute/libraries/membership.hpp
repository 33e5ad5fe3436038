// Which of the loaded libraries are the program's, and in what order they are constructed.
#pragma once

#include <vector>

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// `root` and all that it needs, directly or not, less the libraries that stay private to each
/// node. Each comes after those that it needs, in the order in which the loader would construct
/// them.
std::vector<LoadedObject> programs_part_of(const LoadedObject& root);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
