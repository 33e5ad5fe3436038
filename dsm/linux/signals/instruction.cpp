#include "linux/signals/instruction.hpp"

#include <algorithm>
#include <bit>
#include <initializer_list>

namespace edgedsm {

// The C library keeps the pointer encrypted with a key of the process's.
std::uintptr_t stack_pointer_of(const __jmp_buf_tag& target) {
#if defined(__x86_64__)
  std::uintptr_t key = 0;
  asm("mov %%fs:0x30, %0" : "=r"(key));
  return std::rotr(static_cast<std::uintptr_t>(target.__jmpbuf[6]), 17) ^ key;
#else
  // The key has no public name here, but a pointer that we know gives it away.
  std::jmp_buf known;
  _setjmp(known);
  std::uintptr_t own = 0;
  asm volatile("mov %0, sp" : "=r"(own));
  return target.__jmpbuf[13] ^ known->__jmpbuf[13] ^ own;
#endif
}

void return_to_caller(void* context) {
  mcontext_t& registers = static_cast<ucontext_t*>(context)->uc_mcontext;
#if defined(__x86_64__)
  registers.gregs[REG_RIP] = *reinterpret_cast<const greg_t*>(registers.gregs[REG_RSP]);
  registers.gregs[REG_RSP] += sizeof(greg_t);
#else
  registers.pc = registers.regs[30];
#endif
}

std::size_t least_bytes_read([[maybe_unused]] std::uintptr_t instruction) {
#if defined(__x86_64__)
  const auto* code = reinterpret_cast<const std::uint8_t*>(instruction);
  const auto next_is = [&](std::initializer_list<int> values) {
    return std::ranges::count(values, *code) != 0;
  };
  const int prefix = next_is({0x66, 0xf2, 0xf3}) ? *code++ : 0;
  const bool wide = (*code & 0xf8) == 0x48;  // REX.W
  if ((*code & 0xf0) == 0x40) ++code;
  // cmp, test and mov, on a whole register or an immediate.
  if (next_is({0x39, 0x3b, 0x81, 0x83, 0x85, 0x8b})) return wide ? 8 : prefix == 0x66 ? 2 : 4;
  if (*code++ != 0x0f) return 1;
  if (next_is({0xb7, 0xbf})) return 2;                       // movzx and movsx of a word
  if (next_is({0x10})) return prefix == 0xf3 ? 4 : 8;        // movss, movsd
  if (next_is({0x2e, 0x2f})) return prefix == 0x66 ? 8 : 4;  // comisd, comiss
#elif defined(__aarch64__)
  // A load of a general register from an unsigned offset has its size in the top two bits.
  const std::uint32_t code = *reinterpret_cast<const std::uint32_t*>(instruction);
  if ((code & 0x3f000000) == 0x39000000) return std::size_t{1} << (code >> 30);
#endif
  return 1;
}

}  // namespace edgedsm
