// What the assembler calls in place of an atomic instruction. The caller expects every register and
// flag to be as it was.
#include <cstddef>

#include "atomics/access.hpp"
#include "atomics/executable.hpp"
#include "rewritten.hpp"

namespace edgedsm::distribute {
namespace {

using rewritten::Instruction;
using Asked = rewritten::Verb;

/// An instruction does not say which order the program asked for.
constexpr int strongest = __ATOMIC_SEQ_CST;

template <class Word>
Word change_bit(const Instruction& instruction) {
  constexpr int bits = 8 * sizeof(Word);
  constexpr int unused = 64 - bits;
  const std::int64_t offset = static_cast<std::int64_t>(instruction.value[0] << unused) >> unused;
  const int place = static_cast<int>(offset & (bits - 1));
  Word* const object = reinterpret_cast<Word*>(instruction.address) + (offset - place) / bits;
  const Word bit = Word{1} << place;
  const Word old = instruction.verb == Asked::set_bit
                       ? perform<Verb::fetch_or>(object, strongest, bit)
                   : instruction.verb == Asked::flip_bit
                       ? perform<Verb::fetch_xor>(object, strongest, bit)
                       : perform<Verb::fetch_and, Word>(object, strongest, ~bit);
  return old >> place & 1;
}

template <class Word>
Word run_on_word(const Instruction& instruction) {
  Word* const object = reinterpret_cast<Word*>(instruction.address);
  const auto value = static_cast<Word>(instruction.value[0]);
  switch (instruction.verb) {
    case Asked::load:
      return perform<Verb::load>(object, __ATOMIC_ACQUIRE);
    case Asked::exchange:
      return perform<Verb::exchange>(object, strongest, value);
    case Asked::add:
      return perform<Verb::fetch_add>(object, strongest, value);
    case Asked::subtract:
      return perform<Verb::fetch_add, Word>(object, strongest, -value);
    case Asked::bit_and:
      return perform<Verb::fetch_and>(object, strongest, value);
    case Asked::bit_or:
      return perform<Verb::fetch_or>(object, strongest, value);
    case Asked::bit_xor:
      return perform<Verb::fetch_xor>(object, strongest, value);
    case Asked::clear:
      return perform<Verb::fetch_and, Word>(object, strongest, ~value);
    case Asked::compare_swap:
      return perform<Verb::compare_swap, Word>(object, strongest, value, instruction.expected[0]);
    default:
      return change_bit<Word>(instruction);
  }
}

void swap_two_words(Instruction& instruction) {
  const auto expected = std::bit_cast<Word16>(instruction.expected);
  const Word16 old =
      perform<Verb::compare_swap>(reinterpret_cast<Word16*>(instruction.address), strongest,
                                  std::bit_cast<Word16>(instruction.value), expected);
  instruction.old[0] = static_cast<std::uint64_t>(old);
  instruction.old[1] = static_cast<std::uint64_t>(old >> 64);
  instruction.value[0] = old == expected ? 0 : 1;
}

}  // namespace

extern "C" [[gnu::visibility("hidden"), gnu::used]] void edgedsm_run_instruction(
    Instruction& instruction) {
  if (this_node.runtime != nullptr && this_node.nodes == 1) edgedsm_alone = true;
  if (instruction.verb == Asked::flush) return edgedsm_fence(__ATOMIC_SEQ_CST);
  if (instruction.verb == Asked::fence) return edgedsm_fence(__ATOMIC_ACQ_REL);
  if (instruction.bytes == 16) return swap_two_words(instruction);
  instruction.old[0] = instruction.bytes == 8   ? run_on_word<std::uint64_t>(instruction)
                       : instruction.bytes == 4 ? run_on_word<std::uint32_t>(instruction)
                       : instruction.bytes == 2 ? run_on_word<std::uint16_t>(instruction)
                                                : run_on_word<std::uint8_t>(instruction);
}

}  // namespace edgedsm::distribute

// A backtrace ends at these, since the caller has moved its stack pointer without saying so.
#ifdef __x86_64__
// The wide one saves the x87, SSE, AVX and AVX-512 state, which takes at most 2688 bytes.
asm(R"(
  .pushsection .text
  .macro edgedsm_entry name, wide
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  .cfi_undefined rip
  endbr64
  push %rbp
  mov %rsp, %rbp
  .irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11
  push %\register
  .endr
  seto %al
  lahf
  push %rax
  .if \wide
  sub $2688, %rsp
  and $-64, %rsp
  .irp at, 512, 520, 528, 536, 544, 552, 560, 568
  movq $0, \at(%rsp)
  .endr
  mov $0xe7, %eax
  xor %edx, %edx
  xsave64 (%rsp)
  .else
  sub $256, %rsp
  and $-16, %rsp
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps %xmm\number, 16 * \number(%rsp)
  .endr
  .endif

  lea 16(%rbp), %rdi
  call edgedsm_run_instruction

  .if \wide
  mov $0xe7, %eax
  xor %edx, %edx
  xrstor64 (%rsp)
  .else
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  movaps 16 * \number(%rsp), %xmm\number
  .endr
  .endif
  lea -80(%rbp), %rsp
  pop %rax
  add $127, %al
  sahf
  .irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp
  pop %\register
  .endr
  ret
  .cfi_endproc
  .size \name, . - \name
  .endm
  edgedsm_entry edgedsm_instruction, 0
  edgedsm_entry edgedsm_instruction_wide, 1
  .popsection
)");
#else
// The caller has saved x16 and x30.
asm(R"(
  .pushsection .text
  .balign 4
  .globl edgedsm_instruction
  .type edgedsm_instruction, %function
edgedsm_instruction:
  .cfi_startproc
  .cfi_undefined x30
  hint 34
  sub sp, sp, 688
  mrs x16, nzcv
  str x30, [sp, 152]
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
  str x\number, [sp, 8 * \number]
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  str q\number, [sp, 160 + 16 * \number]
  .endr
  .irp number, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
  str q\number, [sp, 160 + 16 * \number]
  .endr

  add x0, sp, 688
  bl edgedsm_run_instruction

  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15
  ldr q\number, [sp, 160 + 16 * \number]
  .endr
  .irp number, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31
  ldr q\number, [sp, 160 + 16 * \number]
  .endr
  .irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18
  ldr x\number, [sp, 8 * \number]
  .endr
  ldr x30, [sp, 152]
  msr nzcv, x16
  add sp, sp, 688
  ret
  .cfi_endproc
  .size edgedsm_instruction, . - edgedsm_instruction
  .popsection
)");
#endif
