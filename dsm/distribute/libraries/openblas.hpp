// OpenBLAS's own threads hand blocks to each other through flags in the heap, with plain loads and
// stores. Those cannot be seen, so across nodes it must compute in the thread that calls it.
#pragma once

#include "linux/memory/loaded_object.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Makes the object's requests for more of those threads do nothing.
void keep_openblas_to_one_thread(const LoadedObject& object);

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
