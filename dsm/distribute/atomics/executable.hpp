// What the library learns from the object that the linker adds to each program (start.c).
#pragma once

/// Set in a job of one node, where the program's own atomic instructions will do.
extern "C" thread_local bool edgedsm_alone;

namespace edgedsm::distribute {

/// Whether this is the guard of a local static. The compiler reads one with an atomic load at every
/// use, but `__cxa_guard_acquire` makes any copy of it good enough.
bool is_guard(const void* object);

}  // namespace edgedsm::distribute
