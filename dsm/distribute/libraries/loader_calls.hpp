// `dlopen` and its kin, as the program sees them.
#pragma once

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Makes the object call ours. We cannot stand in for them by name, as we do for other functions,
/// because the runtime needs the real `dlsym` to find the real anything.
void bind_loader_calls(const LoadedObject& object);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
