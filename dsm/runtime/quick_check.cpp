// The half of a check that only reads tables. This file is compiled without vector registers, so
// that its callers' need not be saved.
#include "linux/worker.hpp"
#include "runtime/right_checks.hpp"

thread_local constinit edgedsm::rewritten::CheckedRanges edgedsm_checked_ranges{};

namespace edgedsm {
namespace {

using rewritten::Check;
using rewritten::CheckedRange;

/// The addresses around the check's for which the node has the right. Empty if the tables do not
/// show that it has it.
CheckedRange find_good_range(const Check& check) {
  const RightChecks::Slot& slot = right_checks.slot_of(check.address);
  if (slot.private_page == check.address >> 12) return {check.address >> 12 << 12, 1 << 12};
  const Rights::Held* const held = slot.held;
  if (held == nullptr) return {};
  const CheckedRange page{held->address, held->bytes};
  if (check.address - page.begin >= page.bytes) return {};
  if (check.needs == Check::Needs::guard) return held->settled ? page : CheckedRange{};
  const auto use = check.needs == Check::Needs::load ? Rights::reading : Rights::writing;
  if ((held->whole & use) != 0) return page;
  const unsigned shift = right_checks.word_shift;
  const std::size_t word = (check.address - page.begin) >> shift;
  return held->allows(word, use)
             ? CheckedRange{page.begin + (word << shift), std::size_t{1} << shift}
             : CheckedRange{};
}

}  // namespace

/// Returns whether the check has passed.
extern "C" [[gnu::visibility("hidden"), gnu::used]] bool edgedsm_quick_check(const Check& check) {
  CheckedRange& remembered = edgedsm_checked_ranges[check.range];
  const RightChecks::State state = right_checks.state;
  if (state == RightChecks::State::one_node) remembered = {0, SIZE_MAX};
  if (state != RightChecks::State::on) return true;
  const CheckedRange good = find_good_range(check);
  // A node that loses a right empties the ranges of the threads that it knows.
  if (this_worker == nullptr || this_worker->checked_ranges == nullptr)
    return good.bytes != 0 && this_worker == nullptr;
  remembered = good;
  // It does so after a fence of all threads: so either it sees that store, or this sees the loss.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (good.bytes != 0 && find_good_range(check).bytes == good.bytes) return true;
  remembered.bytes = 0;
  return false;
}

}  // namespace edgedsm

#ifdef __x86_64__
// The `Check` lies just below the return address.
asm(R"(
  .pushsection .text
  .globl edgedsm_check
  .type edgedsm_check, @function
edgedsm_check:
  .cfi_startproc
  endbr64
  lea -16(%rsp), %rsp
  .cfi_adjust_cfa_offset 16
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_offset %rbp, -32
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
  push %\register
  .endr
  seto %al
  lahf
  push %rax
  and $-16, %rsp
  lea 8(%rbp), %rdi
  call edgedsm_quick_check
  test %al, %al
  jnz 1f
  push 16(%rbp)
  push 8(%rbp)
  call edgedsm_after_failed_check
1:
  lea -80(%rbp), %rsp
  pop %rax
  add $127, %al
  sahf
  .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp
  pop %\register
  .endr
  .cfi_def_cfa %rsp, 24
  lea 16(%rsp), %rsp
  .cfi_adjust_cfa_offset -16
  ret
  .cfi_endproc
  .size edgedsm_check, . - edgedsm_check
  .popsection
)");
#else
// The caller has saved x16 and x30. It does not look at its range, so this does so first, without
// changing the flags: an offset lies in the range if dividing it by the size gives zero.
static_assert(offsetof(edgedsm::rewritten::Check, range) == 9 &&
              edgedsm::rewritten::unused_range == 1 << 4);
asm(R"(
  .pushsection .text
  .globl edgedsm_check
  .type edgedsm_check, %function
  .balign 32
edgedsm_check:
  .cfi_startproc
  .cfi_undefined x30
  hint 34
  sub sp, sp, 176
  stp x0, x1, [sp, 16]
  ldrb w0, [sp, 176 + 9]
  tbnz w0, 4, 1f
  adrp x16, :gottprel:edgedsm_checked_ranges
  ldr x16, [x16, :gottprel_lo12:edgedsm_checked_ranges]
  mrs x1, tpidr_el0
  add x16, x16, x1
  add x16, x16, x0, lsl 4
  ldp x0, x1, [x16]
  cbz x1, 1f
  ldr x16, [sp, 176]
  sub x0, x16, x0
  udiv x0, x0, x1
  cbz x0, 3f
1:
  mrs x16, nzcv
  .irp number, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
  str x\number, [sp, 16 + 8 * \number]
  .endr
  str x30, [sp, 168]
  add x0, sp, 176
  bl edgedsm_quick_check
  tbnz w0, 0, 2f
  ldp x0, x1, [sp, 176]
  stp x0, x1, [sp]
  bl edgedsm_after_failed_check
2:
  .irp number, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
  ldr x\number, [sp, 16 + 8 * \number]
  .endr
  ldr x30, [sp, 168]
  msr nzcv, x16
3:
  ldp x0, x1, [sp, 16]
  add sp, sp, 176
  ret
  .cfi_endproc
  .size edgedsm_check, . - edgedsm_check
  .popsection
)");
#endif
