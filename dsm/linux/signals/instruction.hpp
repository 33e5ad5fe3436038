// The instruction that a signal has interrupted.
#pragma once

#include <ucontext.h>

#include <csetjmp>
#include <cstddef>
#include <cstdint>

namespace edgedsm {

/// Zero on a processor that we do not know.
inline std::uintptr_t instruction_of([[maybe_unused]] const void* context) {
#if defined(__x86_64__)
  return static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
  return static_cast<const ucontext_t*>(context)->uc_mcontext.pc;
#else
  return 0;
#endif
}

/// Makes the thread go on at another instruction when the handler returns.
inline void go_on_at(std::uintptr_t instruction, void* context) {
#ifdef __x86_64__
  static_cast<ucontext_t*>(context)->uc_mcontext.gregs[REG_RIP] = static_cast<greg_t>(instruction);
#else
  static_cast<ucontext_t*>(context)->uc_mcontext.pc = instruction;
#endif
}

inline std::uintptr_t stack_pointer_of(const void* context) {
#if defined(__x86_64__)
  return static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_RSP];
#else
  return static_cast<const ucontext_t*>(context)->uc_mcontext.sp;
#endif
}

/// Where a jump to `target` would put the stack pointer.
std::uintptr_t stack_pointer_of(const __jmp_buf_tag& target);

/// Changes a context at the first instruction of a function into the one after its return.
void return_to_caller(void* context);

/// How many bytes an instruction that reads memory is sure to read. It knows only the plain loads
/// and comparisons that test a flag, and gives 1 for all else.
std::size_t least_bytes_read(std::uintptr_t instruction);

}  // namespace edgedsm
