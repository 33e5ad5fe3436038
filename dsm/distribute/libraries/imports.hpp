// What the program and its libraries take from the C and C++ libraries, as they are loaded.
#pragma once

#include "linux/memory/loaded_object.hpp"

namespace edgedsm::distribute {

/// Binds the object's references to the C library's variables to their shared cells, and those to a
/// refused function to one that ends the job with its name. Every node must call this for the same
/// objects in the same order, on a private stack, before any of the object's code runs.
void check_imports(const LoadedObject& object);

/// What the program must get in place of the C library's `name`, which `dlsym` has found for it.
/// Null if that will do. The caller holds the lock that keeps libraries from being loaded.
void* replacement_for_lookup(const char* name);

}  // namespace edgedsm::distribute
