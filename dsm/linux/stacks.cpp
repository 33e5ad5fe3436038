#include "linux/stacks.hpp"

#include "base/failure.hpp"

// Calls `body(argument)` with the stack pointer at `top`, after storing the old one in `*left`. The
// frame pointer keeps the way back, so backtraces and exceptions pass through.
extern "C" [[gnu::visibility("hidden")]] void edgedsm_switch_stack(void* argument,
                                                                   edgedsm::StackBody body,
                                                                   std::byte* top,
                                                                   std::byte** left);
#if defined(__x86_64__)
asm(R"(
  .pushsection .text
  .globl edgedsm_switch_stack
  .hidden edgedsm_switch_stack
  .type edgedsm_switch_stack, @function
edgedsm_switch_stack:
  .cfi_startproc
  push %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  mov %rsp, (%rcx)
  mov %rdx, %rsp
  call *%rsi
  leave
  .cfi_def_cfa %rsp, 8
  ret
  .cfi_endproc
  .size edgedsm_switch_stack, . - edgedsm_switch_stack
  .popsection
)");
#elif defined(__aarch64__)
asm(R"(
  .pushsection .text
  .globl edgedsm_switch_stack
  .hidden edgedsm_switch_stack
  .type edgedsm_switch_stack, %function
  .balign 4
edgedsm_switch_stack:
  .cfi_startproc
  stp x29, x30, [sp, -16]!
  .cfi_def_cfa_offset 16
  .cfi_offset x29, -16
  .cfi_offset x30, -8
  mov x29, sp
  .cfi_def_cfa_register x29
  str x29, [x3]
  mov sp, x2
  blr x1
  mov sp, x29
  ldp x29, x30, [sp], 16
  .cfi_def_cfa sp, 0
  .cfi_restore x29
  .cfi_restore x30
  ret
  .cfi_endproc
  .size edgedsm_switch_stack, . - edgedsm_switch_stack
  .popsection
)");
#endif

namespace edgedsm {
namespace {

/// Notes in `left` where the frames on the caller's stack end, for as long as `body` runs.
void change_stacks(std::byte* top, std::byte*& left, StackBody body, void* argument) {
  struct Restore {
    std::byte*& end;
    std::byte* earlier = end;
    ~Restore() { end = earlier; }
  } const restore{left};
  edgedsm_switch_stack(argument, body, top, &left);
}

}  // namespace

constinit SharedStacks shared_stacks;

void call_on_shared_stack(std::byte* top, StackBody body, void* argument) {
  change_stacks(top, stack_ends.of_private, body, argument);
}
void call_on_private_stack(StackBody body, void* argument) {
  change_stacks(stack_ends.of_private, stack_ends.of_shared, body, argument);
}
void call_back_on_shared_stack(StackBody body, void* argument) {
  invariant(stack_ends.of_shared != nullptr, "a thread goes back only to a stack that it has left");
  call_on_shared_stack(stack_ends.of_shared, body, argument);
}
void call_on_stack(std::byte* top, StackBody body, void* argument) {
  std::byte* left = nullptr;
  change_stacks(top, left, body, argument);
}

}  // namespace edgedsm
