// The function through which `std::call_once` calls the one that it was given.
#include <utility>

#include "core/thread_locals.hpp"

extern "C" {
// The executable's definition wins over this one.
thread_local void (*once_call)() asm("_ZSt11__once_call") = nullptr;

/// The program's `std::call_once` leaves its function in the shared copy of a thread-local, where
/// libstdc++'s own proxy would not look. A library's leaves it in the real one.
void __once_proxy() {  // NOLINT(bugprone-reserved-identifier)
  if (once_call != nullptr) return std::exchange(once_call, nullptr)();
  const std::ptrdiff_t offset =
      reinterpret_cast<char*>(&once_call) - static_cast<char*>(__builtin_thread_pointer());
  (*reinterpret_cast<void (**)()>(edgedsm_thread_pointer + offset))();
}
}
