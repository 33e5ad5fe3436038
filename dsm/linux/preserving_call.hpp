// Calls from rewritten code, which expects every register and flag to be as it was.
#pragma once

// `EDGEDSM_PRESERVING_ENTRY(name, target, wide)` is assembly that defines the function `name`. It
// calls `target` with the address of what its caller has left on the stack. A backtrace ends there,
// since the caller has moved its stack pointer without saying so.
#ifdef __x86_64__
// A wide one saves the x87, SSE, AVX and AVX-512 state, which takes at most 2688 bytes.
#define EDGEDSM_PRESERVING_ENTRY(name, target, wide)                    \
  ".pushsection .text\n"                                                \
  ".globl " name                                                        \
  "\n"                                                                  \
  ".type " name ", @function\n" name                                    \
  ":\n"                                                                 \
  ".cfi_startproc\n"                                                    \
  ".cfi_undefined rip\n"                                                \
  "endbr64\n"                                                           \
  "push %rbp\n"                                                         \
  "mov %rsp, %rbp\n"                                                    \
  ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11\n"          \
  "push %\\register\n"                                                  \
  ".endr\n"                                                             \
  "seto %al\n"                                                          \
  "lahf\n"                                                              \
  "push %rax\n"                                                         \
  ".if " #wide                                                          \
  "\n"                                                                  \
  "sub $2688, %rsp\n"                                                   \
  "and $-64, %rsp\n"                                                    \
  ".irp at, 512, 520, 528, 536, 544, 552, 560, 568\n"                   \
  "movq $0, \\at(%rsp)\n"                                               \
  ".endr\n"                                                             \
  "mov $0xe7, %eax\n"                                                   \
  "xor %edx, %edx\n"                                                    \
  "xsave64 (%rsp)\n"                                                    \
  ".else\n"                                                             \
  "sub $256, %rsp\n"                                                    \
  "and $-16, %rsp\n"                                                    \
  ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" \
  "movaps %xmm\\number, 16 * \\number(%rsp)\n"                          \
  ".endr\n"                                                             \
  ".endif\n"                                                            \
  "lea 16(%rbp), %rdi\n"                                                \
  "call " target                                                        \
  "\n"                                                                  \
  ".if " #wide                                                          \
  "\n"                                                                  \
  "mov $0xe7, %eax\n"                                                   \
  "xor %edx, %edx\n"                                                    \
  "xrstor64 (%rsp)\n"                                                   \
  ".else\n"                                                             \
  ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" \
  "movaps 16 * \\number(%rsp), %xmm\\number\n"                          \
  ".endr\n"                                                             \
  ".endif\n"                                                            \
  "lea -80(%rbp), %rsp\n"                                               \
  "pop %rax\n"                                                          \
  "add $127, %al\n"                                                     \
  "sahf\n"                                                              \
  ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax, rbp\n"     \
  "pop %\\register\n"                                                   \
  ".endr\n"                                                             \
  "ret\n"                                                               \
  ".cfi_endproc\n"                                                      \
  ".size " name ", . - " name                                           \
  "\n"                                                                  \
  ".popsection\n"
#else
#include <sys/auxv.h>

extern "C" [[gnu::visibility("hidden"), gnu::used]] inline const bool edgedsm_has_sve =
    (getauxval(AT_HWCAP) & HWCAP_SVE) != 0;

// The caller has saved x16 and x30. A wide one saves the registers of SVE, if there are any.
// clang-format off
#define EDGEDSM_PRESERVING_ENTRY(name, target, wide) \
  ".pushsection .text\n" \
  ".balign 4\n" \
  ".globl " name "\n" \
  ".type " name ", %function\n" name ":\n" \
  ".cfi_startproc\n" \
  ".cfi_undefined x30\n" \
  "hint 34\n" \
  "sub sp, sp, 176\n" \
  "mrs x16, nzcv\n" \
  ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n" \
  "str x\\number, [sp, 8 * \\number]\n" \
  ".endr\n" \
  "stp x29, x30, [sp, 160]\n" \
  "add x0, sp, 176\n" \
  ".if " #wide "\n" \
  "adrp x1, edgedsm_has_sve\n" \
  "ldrb w1, [x1, :lo12:edgedsm_has_sve]\n" \
  "cbz w1, 1f\n" \
  ".arch_extension sve\n" \
  "addvl sp, sp, -32\n" \
  EDGEDSM_EACH_VECTOR("str z\\number, [sp, \\number, mul vl]") \
  "addvl sp, sp, -3\n" \
  EDGEDSM_EACH_PREDICATE("str p\\number, [sp, \\number, mul vl]") \
  "rdffr p0.b\n" \
  "str p0, [sp, 16, mul vl]\n" \
  "bl " target "\n" \
  "ldr p0, [sp, 16, mul vl]\n" \
  "wrffr p0.b\n" \
  EDGEDSM_EACH_PREDICATE("ldr p\\number, [sp, \\number, mul vl]") \
  "addvl sp, sp, 3\n" \
  EDGEDSM_EACH_VECTOR("ldr z\\number, [sp, \\number, mul vl]") \
  "addvl sp, sp, 16\n" \
  "addvl sp, sp, 16\n" \
  "b 2f\n" \
  ".endif\n" \
  "1:\n" \
  "sub sp, sp, 512\n" \
  EDGEDSM_EACH_VECTOR("str q\\number, [sp, 16 * \\number]") \
  "bl " target "\n" \
  EDGEDSM_EACH_VECTOR("ldr q\\number, [sp, 16 * \\number]") \
  "add sp, sp, 512\n" \
  "2:\n" \
  ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18\n" \
  "ldr x\\number, [sp, 8 * \\number]\n" \
  ".endr\n" \
  "ldp x29, x30, [sp, 160]\n" \
  "msr nzcv, x16\n" \
  "add sp, sp, 176\n" \
  "ret\n" \
  ".cfi_endproc\n" \
  ".size " name ", . - " name "\n" \
  ".popsection\n"
#define EDGEDSM_EACH_PREDICATE(instruction) \
  ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n.endr\n"
#define EDGEDSM_EACH_VECTOR(instruction) \
  EDGEDSM_EACH_PREDICATE(instruction) \
  ".irp number, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31\n" instruction "\n.endr\n"
// clang-format on
#endif
