// What a new thread takes over from the one that makes it.
#pragma once

#include "sync/teams.hpp"

namespace edgedsm {

/// The calling thread's, as the program has set it. The runtime's own code may ask too.
Inheritance own_inheritance();
/// For the program's side of a thread.
void inherit(const Inheritance& inheritance);

}  // namespace edgedsm
