// What the library learns from the object that the linker adds to each program (start.c).
#pragma once

namespace edgedsm::distribute {

/// Whether this is the guard of a local static. The compiler reads one with an atomic load at every
/// use, but `__cxa_guard_acquire` makes any copy of it good enough.
bool is_guard(const void* object);

}  // namespace edgedsm::distribute
