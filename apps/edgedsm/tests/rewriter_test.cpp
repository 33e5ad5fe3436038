// The rewriter of assembly, on text. What its x86 code does is tested by running programs.
#include <gtest/gtest.h>

#include <algorithm>

#include "cc/toolchain/assembly.hpp"

namespace edgedsm::toolchain {
namespace {

std::string x86(std::string_view source) { return rewrite(source, *x86_dialect(source)); }
std::string aarch64(std::string_view source) { return rewrite(source, *aarch64_dialect(source)); }

testing::AssertionResult has(const std::string& text, std::string_view part) {
  if (text.find(part) != text.npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "'" << part << "' is not in: " << text;
}

TEST(Rewriter, LeavesStringsAndCommentsAlone) {
  const std::string text = ".string \"a\\\"; lock incl (%rdi) # /*\"\n";
  EXPECT_EQ(x86(text), text);
  EXPECT_EQ(x86("nop # ; mfence\n/* mfence\nmfence */ movb $'#', %al\n"),
            "nop\n\nmovb $'#', %al\n");
}

TEST(Rewriter, KeepsLabelsAndTheNumbersOfLines) {
  const std::string result = x86("# 7 \"a.c\" 1\n1: lock\n  incl (%rdi)\nret\n");
  EXPECT_TRUE(result.starts_with("# 7 \"a.c\" 1\n1:"));
  EXPECT_TRUE(has(result, "edgedsm_instruction@"));
  EXPECT_EQ(std::ranges::count(result, '\n'), 4);
}

TEST(Rewriter, TakesAMoveAsAtomicOnlyIfTheCompilerSaysSo) {
  const std::string move = "movl $0, (%rbx)\n";
  const std::string result =
      x86("#(insn 1 (set (mem/v:SI (reg:DI 3) [-1  S4 A32])\n#  (nil))\n" + move + move);
  EXPECT_TRUE(has(result, "edgedsm_instruction@"));
  EXPECT_TRUE(result.ends_with("\n" + move));
}

TEST(Rewriter, LetsTheCheckOfAVolatileAccessChangeOnlyFlagsThatAreFree) {
  const std::string load =
      "#(insn 1 (set (reg:SI 0 ax)\n#  (mem/v:SI (reg:DI 3) [1 S4 A32]))\n\tmovl (%rbx), %eax\n";
  const std::string test = "#(insn 2 (set (reg:CCZ 17 flags) (compare))\n\ttestl %eax, %eax\n";
  const std::string jump = "#(jump_insn 3 (set (pc) (ne (reg:CCZ 17 flags)))\n\tjne .L1\n";
  EXPECT_TRUE(has(x86(load + test + jump), "edgedsm_checked_ranges@"));
  const std::string sources[] = {test + load + jump, load + "#(jump_insn 4)\n\tjmp .L1\n" + test};
  for (const std::string& source : sources) {
    EXPECT_TRUE(has(x86(source), "edgedsm_check@"));
    EXPECT_FALSE(has(x86(source), "edgedsm_checked_ranges@"));
  }
}

/// An atomic addition of the number in a slot of the frame, with one more instruction before it.
std::string update_after(std::string_view instruction) {
  return x86("call __atomic_load_8@PLT\nmovq %rax, %rbx\n" + std::string(instruction) +
             "\n.L5:\nmovq %rbx, %xmm1\naddsd 8(%rsp), %xmm1\nmovq %rbx, 24(%rsp)\n"
             "movq %xmm1, %rdx\ncall __atomic_compare_exchange_8@PLT\n");
}

TEST(Rewriter, FoldsAnUpdateOnlyIfItsCodeCanRunTwice) {
  EXPECT_TRUE(has(update_after("movq %r12, %rdi"), "movsd 8(%rsp), %xmm1; movq %rbx, 24(%rsp)"));
  for (const char* const obstacle :
       {"movq %rax, (%r12)", "movq %rax, 8(%rsp)", "movl %eax, 12(%rsp)", "movl %ebx, %ebx",
        "movq %r12, %rdi\nmovq %rax, %r12", "movq %r13, %r10", "jne .L9", "movq %rax, %rdi",
        "movq %rax, -8(%rbp)", "#(insn (mem/v:DI (reg)))\nmovq 16(%rsp), %rsi"})
    EXPECT_FALSE(has(update_after(obstacle), "edgedsm_fold")) << obstacle;
}

TEST(Rewriter, SavesWideRegistersWhereTheyAreUsed) {
  EXPECT_TRUE(has(x86("\tvmovaps %ymm0, %ymm1\nmfence\n"), "edgedsm_instruction_wide@"));
}

TEST(Aarch64, CallsForEachFormWithItsOperands) {
  const std::string add = aarch64("ldaddal w1, w2, [x0]");
  EXPECT_TRUE(has(add, "str w1, [sp, 16]; add x16, x0, 0; str x16, [sp, 48]; mov w16, 1026;"));
  EXPECT_TRUE(has(add, "ldr w2, [sp, 0];"));
  const std::string swap = aarch64("casalb w1, w2, [sp]");
  EXPECT_TRUE(has(swap, "str w2, [sp, 16]; str w1, [sp, 32]; add x16, sp, 0; add x16, x16, 80;"));
  EXPECT_TRUE(has(swap, "mov w16, 264;"));
  EXPECT_TRUE(has(swap, "ldr w1, [sp, 0];"));
  const std::string pair = aarch64("caspal x0, x1, x2, x3, [x4]");
  EXPECT_TRUE(has(pair, "stp x0, x1, [sp, 32]; stp x2, x3, [sp, 16];"));
  EXPECT_TRUE(has(pair, "mov w16, 4104;"));
  EXPECT_TRUE(has(pair, "ldp x0, x1, [sp, 0];"));
  EXPECT_TRUE(has(aarch64("ldar x3, [x4]"), "mov w16, 2048;"));
  EXPECT_TRUE(has(aarch64("stlrh wzr, [x4]"), "mov w16, 513;"));
  EXPECT_TRUE(has(aarch64("dmb ish // a fence"), "mov w16, 12;"));
  EXPECT_TRUE(has(aarch64("dmb ishld"), "mov w16, 13;"));
}

TEST(Aarch64, ReadsOurThreadPointer) {
  EXPECT_TRUE(
      has(aarch64("mrs x5, tpidr_el0"), "#:tprel_lo12_nc:edgedsm_thread_pointer; ldr x5, [x5]"));
}

TEST(Aarch64, LeavesTheRestForTheLinker) {
  const std::string text = "ldr x0, [x1, #8]\nldxr w0, [x1]\n";
  EXPECT_EQ(aarch64(text), text);
}

TEST(Aarch64, SavesScalableRegistersWhereTheyAreUsed) {
  EXPECT_TRUE(has(aarch64("\t.arch armv8.2-a+sve\n\tdmb\tish\n"), "edgedsm_instruction_wide]"));
}

}  // namespace
}  // namespace edgedsm::toolchain
