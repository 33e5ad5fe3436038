// What the native runtime tells the race detector. Only the library for `--races` has one.
#pragma once

#include <cstddef>

namespace edgedsm::native::detector {

#ifdef EDGEDSM_RACES

inline constexpr bool present = true;
/// Room at the end of each block for its name.
inline constexpr std::size_t label_bytes = 64;

/// What a thread did before a release happens before what follows a later acquire of that address.
void release(const void* object);
void acquire(const void* object);
/// `bytes` includes the label's.
void label(void* block, std::size_t bytes, const char* name);
void name_thread(int worker);
/// Prints how many races there were.
void sum_up();

#else

inline constexpr bool present = false;
inline constexpr std::size_t label_bytes = 0;

inline void release(const void* /*object*/) {}
inline void acquire(const void* /*object*/) {}
inline void label(void* /*block*/, std::size_t /*bytes*/, const char* /*name*/) {}
inline void name_thread(int /*worker*/) {}
inline void sum_up() {}

#endif

}  // namespace edgedsm::native::detector
