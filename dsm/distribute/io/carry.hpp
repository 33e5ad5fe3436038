// Carrying a call of the C library to node 0, whose process is the program's.
//
// Stacks, statics and the heap are shared, so most arguments mean the same there. A signature says
// which are pointers and to how much: what is private to the caller's node travels in a shared
// copy, and what the kernel will touch is copied to private memory, where no page is protected.
#pragma once

#include <atomic>

#include "core/core.hpp"
#include "core/everywhere.hpp"
#include "io/results.hpp"
#include "linux/libc/signature.hpp"
#include "linux/next_symbol.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// The program's destructors have run, and the job is about to stop. Those of the libraries are
/// still to come, and may flush a stream.
inline constinit std::atomic<bool> job_is_ending{false};

/// Whether the calling code is the program's, in a job where it matters on which node a call runs.
[[gnu::always_inline]] inline bool must_carry() {
  return in_program() && this_node.nodes > 1 && !job_is_ending.load(std::memory_order_relaxed);
}

/// Ends the job unless the address `is_everywhere`, or is null.
void require_everywhere(const char* name, const void* address);

Register carry_slowly(const char* name, void* function, const Signature& signature,
                      const Registers& given);

[[gnu::always_inline]] inline Register carry(const char* name, void* function,
                                             const Signature& signature, const Registers& given) {
  if (function != nullptr && (signature.takes_stream() ? this_node.nodes == 1 : !must_carry()))
    return signature.call(function, given);
  return carry_slowly(name, function, signature, given);
}

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
