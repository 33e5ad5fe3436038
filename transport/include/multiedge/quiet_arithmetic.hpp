// Lets a runtime compute with floating-point numbers on a thread that belongs to the program.
#pragma once

#include <cstdint>

namespace multiedge {

/// Between `begin` and `end` no floating-point exception traps, and afterwards the flags are as the
/// program left them. It does not cover the x87 unit, so do not use `long double` meanwhile.
class QuietArithmetic {
 public:
  // Writing these registers is slow and reading them is not, so each write is conditional.
#if defined(__x86_64__)
  void begin() {
    constexpr std::uint32_t exceptions_masked = 0x1f80;
    programs_ = read();
    if ((programs_ & exceptions_masked) != exceptions_masked) write(programs_ | exceptions_masked);
  }
  void end() const {
    if (read() != programs_) write(programs_);
  }

 private:
  static std::uint32_t read() {
    std::uint32_t value = 0;
    asm volatile("stmxcsr %0" : "=m"(value) : : "memory");
    return value;
  }
  static void write(std::uint32_t value) { asm volatile("ldmxcsr %0" : : "m"(value) : "memory"); }

  std::uint32_t programs_ = 0x1f80;
#else
  void begin() {
    asm volatile("mrs %0, fpcr\n\tmrs %1, fpsr" : "=r"(control_), "=r"(flags_) : : "memory");
    if ((control_ & traps) != 0) asm volatile("msr fpcr, %0" : : "r"(control_ & ~traps) : "memory");
  }
  void end() const {
    std::uint64_t flags = 0;
    asm volatile("mrs %0, fpsr" : "=r"(flags) : : "memory");
    if (flags != flags_) asm volatile("msr fpsr, %0" : : "r"(flags_) : "memory");
    if ((control_ & traps) != 0) asm volatile("msr fpcr, %0" : : "r"(control_) : "memory");
  }

 private:
  static constexpr std::uint64_t traps = 0x9f00;

  std::uint64_t control_ = 0;
  std::uint64_t flags_ = 0;
#endif
};

}  // namespace multiedge
