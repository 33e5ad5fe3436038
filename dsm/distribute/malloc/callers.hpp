// Who is asking for memory: the program, or a library for its own use.
#pragma once

#include <utility>

#include "linux/stacks.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// No library that keeps its blocks to itself has code below this address.
inline constinit std::uintptr_t lowest_private_code = 0;
bool is_private_code(std::uintptr_t address);

/// While one lives, what the C library allocates on this thread is for the program. The call must
/// neither keep such a block for itself nor hand it to the kernel.
class AllocatingForProgram {
 public:
  AllocatingForProgram() : earlier_(std::exchange(is_on_, true)) {}
  ~AllocatingForProgram() { is_on_ = earlier_; }
  AllocatingForProgram(const AllocatingForProgram&) = delete;
  AllocatingForProgram& operator=(const AllocatingForProgram&) = delete;

  static bool is_on() { return is_on_; }

 private:
  static inline constinit thread_local bool is_on_ = false;
  bool earlier_;
};

/// The C library, the loader and the runtime keep their blocks in private statics, and hand them to
/// the kernel. Every other library allocates on the program's behalf.
[[gnu::always_inline]] inline bool wants_shared(const void* caller) {
  const auto address = reinterpret_cast<std::uintptr_t>(caller);
  return in_program() && (address < lowest_private_code || !is_private_code(address) ||
                          AllocatingForProgram::is_on());
}

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
