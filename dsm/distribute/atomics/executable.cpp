#include "atomics/executable.hpp"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/thread_locals.hpp"

// The executable's definitions of the variables win over these.
extern "C" {
thread_local void (*once_call)() asm("_ZSt11__once_call") = nullptr;
[[gnu::weak]] extern const void* const* const edgedsm_guard_list[2];

/// The program's `std::call_once` leaves its function in the shared copy of a thread-local, where
/// libstdc++'s own proxy would not look. A library's leaves it in the real one.
void __once_proxy() {  // NOLINT(bugprone-reserved-identifier)
  if (once_call != nullptr) return std::exchange(once_call, nullptr)();
  const std::ptrdiff_t offset =
      reinterpret_cast<char*>(&once_call) - static_cast<char*>(__builtin_thread_pointer());
  (*reinterpret_cast<void (**)()>(edgedsm_thread_pointer + offset))();
}
}

namespace edgedsm::distribute {
namespace {

/// Never freed, since threads may still run while the process exits.
const std::vector<const void*>& guards = *[] {
  auto* sorted = new std::vector<const void*>;
  if (&edgedsm_guard_list != nullptr) sorted->assign(edgedsm_guard_list[0], edgedsm_guard_list[1]);
  std::ranges::sort(*sorted);
  return sorted;
}();

}  // namespace

bool is_guard(const void* object) { return std::ranges::binary_search(guards, object); }

}  // namespace edgedsm::distribute
