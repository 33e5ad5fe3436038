#include "detector.hpp"

#include <fmt/core.h>
#include <sys/prctl.h>

#include <cstring>
#include <utility>

#include "label.hpp"
#include "sanitizer.hpp"

namespace edgedsm::native::detector {

void release(const void* object) { __tsan_release(const_cast<void*>(object)); }
void acquire(const void* object) { __tsan_acquire(const_cast<void*>(object)); }

void label(void* block, std::size_t bytes, const char* name) {
  Label label{.seal = Label::seal_of(reinterpret_cast<std::uintptr_t>(block))};
  if (name != nullptr) std::strncpy(label.name.data(), name, label.name.size() - 1);
  std::memcpy(static_cast<char*>(block) + bytes - sizeof label, &label, sizeof label);
}

// The sanitizer sees this call, and uses the name in its reports.
void name_thread(int worker) {
  thread_local int named = 0;
  if (std::exchange(named, worker) == worker) return;
  prctl(PR_SET_NAME, fmt::format("worker {}", worker).c_str());
}

}  // namespace edgedsm::native::detector
