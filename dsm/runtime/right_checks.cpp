#include "runtime/right_checks.hpp"

#include <cerrno>
#include <cstddef>

#include "linux/preserving_call.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_relay.hpp"
#include "linux/stacks.hpp"
#include "multiedge/virtual_time.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm {

/// All that the assembly below reads.
struct RightChecks {
  /// Remembers two of the system pages whose numbers end in the same 12 bits.
  struct Slot {
    std::atomic<std::uintptr_t> private_page;
    std::atomic<const Rights::Held*> held;
  };
  static constexpr std::size_t slot_count = 4096;

  std::atomic<bool> on;
  std::size_t page_bytes;
  /// An offset in a page, times this, is 128 times the number of its word.
  std::size_t word_scale;
  const Slot* first_slot;
  std::array<Slot, slot_count> slots;
};

/// What a check that has failed leaves on the stack.
struct FailedCheck {
  enum Needs : std::uintptr_t { load, store, atomic } needs;
  std::uintptr_t address;
};

extern "C" {

[[gnu::visibility("hidden"), gnu::used]] constinit RightChecks edgedsm_right_checks{};

[[gnu::visibility("hidden"), gnu::used]] void edgedsm_obtain_right(const FailedCheck& failed) {
  if (process.runtime == nullptr) return;  // in a forked child
  const std::uintptr_t system_page = failed.address >> 12;
  RightChecks::Slot& slot = edgedsm_right_checks.slots[system_page % RightChecks::slot_count];
  const std::optional<ProgramView::Place> place = process.memory->locate(failed.address);
  if (!place) return slot.private_page.store(system_page);
  const int error = errno;
  on_private_stack([failed, place = *place, &slot] {
    multiedge::virtual_time::order();
    const Running running(Running::runtime);
    Rights& rights = process.runtime->rights;
    rights.held(place.page).address = failed.address - place.offset;
    slot.held = &rights.held(place.page);
    if (failed.needs == FailedCheck::atomic) return rights.guard(place.page);
    rights.require(place, failed.needs == FailedCheck::load ? Rights::reading : Rights::writing);
  });
  errno = error;
}

}  // extern "C"

void begin_right_checks(const Runtime& runtime) {
  edgedsm_right_checks.page_bytes = runtime.memory.page_bytes();
  edgedsm_right_checks.word_scale = 128 >> runtime.rights.word_shift();
  edgedsm_right_checks.first_slot = edgedsm_right_checks.slots.data();
  edgedsm_right_checks.on = runtime.messenger.nodes() > 1;
}

void end_right_checks() { edgedsm_right_checks.on = false; }

// The assembly has these offsets.
static_assert(offsetof(RightChecks, page_bytes) == 8 && offsetof(RightChecks, word_scale) == 16 &&
              offsetof(RightChecks, first_slot) == 24 && sizeof(RightChecks::Slot) == 16);
static_assert(offsetof(Rights::Held, readable) == 8 && offsetof(Rights::Held, unwritable) == 72 &&
              offsetof(Rights::Held, settled) == 136);

}  // namespace edgedsm

asm(EDGEDSM_PRESERVING_ENTRY("edgedsm_after_failed_check", "edgedsm_obtain_right", 1));
asm(".hidden edgedsm_after_failed_check");

#ifdef __x86_64__
asm(R"(
  .pushsection .text
  .macro edgedsm_check name, needs
  .globl \name
  .type \name, @function
  .balign 32
\name:
  .cfi_startproc
  endbr64
  mov %rcx, -16(%rsp)
  movzbl edgedsm_right_checks(%rip), %ecx
  jrcxz 2f
  mov %rax, -24(%rsp)
  mov %rdx, -32(%rsp)
  seto %al
  lahf
  mov -8(%rsp), %rcx
  shr $12, %rcx
  mov %ecx, %edx
  and $4095, %edx
  shl $4, %edx
  add edgedsm_right_checks + 24(%rip), %rdx
  cmp %rcx, (%rdx)
  jne 3f
1:
  add $127, %al
  sahf
  mov -24(%rsp), %rax
  mov -32(%rsp), %rdx
2:
  mov -16(%rsp), %rcx
  ret
3:
  mov 8(%rdx), %rdx
  test %rdx, %rdx
  jz 4f
  mov -8(%rsp), %rcx
  sub (%rdx), %rcx
  cmp edgedsm_right_checks + 8(%rip), %rcx
  jae 4f
  .if \needs == 2
  cmpb $0, 136(%rdx)
  jne 1b
  .else
  imul edgedsm_right_checks + 16(%rip), %rcx
  ror $13, %rcx
  # Now the low half has the number of the mask's word, and the top six bits that of the bit in it.
  mov %rax, -40(%rsp)
  mov %ecx, %eax
  mov 8 + 64 * \needs(%rdx, %rax, 8), %rdx
  mov -40(%rsp), %rax
  shr $58, %rcx
  bt %rcx, %rdx
  .if \needs == 0
  jc 1b
  .else
  jnc 1b
  .endif
  .endif
4:
  lea -64(%rsp), %rsp
  .cfi_adjust_cfa_offset 64
  push 56(%rsp)
  push $\needs
  .cfi_adjust_cfa_offset 16
  call edgedsm_after_failed_check
  lea 80(%rsp), %rsp
  .cfi_adjust_cfa_offset -80
  jmp 1b
  .cfi_endproc
  .size \name, . - \name
  .endm
  edgedsm_check edgedsm_check_load, 0
  edgedsm_check edgedsm_check_store, 1
  edgedsm_check edgedsm_check_atomic, 2
  .popsection
)");
#endif
