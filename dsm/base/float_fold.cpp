#include "base/float_fold.hpp"

#include <bit>

#include "base/failure.hpp"

namespace edgedsm {
namespace {

/// A code has the modes in its low half.
constexpr int mode_bits = 16;
/// A trap must come in the program's thread, which repeats the arithmetic.
constexpr std::uint32_t no_traps = 0x1F80;

#ifdef __x86_64__
std::uint32_t modes_and_flags() { return __builtin_ia32_stmxcsr(); }
void set_modes_and_flags(std::uint32_t bits) { __builtin_ia32_ldmxcsr(bits); }
#else
std::uint32_t modes_and_flags() { return 0; }
void set_modes_and_flags(std::uint32_t /*bits*/) {}
#endif

template <class Number, class Word>
Word apply_as(std::uint32_t code, Word old, Word operand) {
  const std::uint32_t own = modes_and_flags();
  set_modes_and_flags(static_cast<std::uint16_t>(code));
  // The compiler may move arithmetic past the changes of mode, but not these accesses.
  const volatile auto word = std::bit_cast<Number>(old);
  const volatile auto other = std::bit_cast<Number>(operand);
  const volatile auto result = compute<Number>(rewritten::Fold::of(code >> mode_bits), word, other);
  set_modes_and_flags(own);
  return std::bit_cast<Word>(Number{result});
}

}  // namespace

FloatFold FloatFold::here(rewritten::Fold fold) {
  return {fold.code() << mode_bits | modes_and_flags() | no_traps};
}

std::uint64_t FloatFold::apply(std::uint64_t old, std::uint64_t operand,
                               std::uint32_t bytes) const {
  invariant(bytes == sizeof(double) || bytes == sizeof(float), "a fold is of one number");
  return bytes == sizeof(double) ? apply_as<double>(code, old, operand)
                                 : apply_as<float, std::uint32_t>(code, old, operand);
}

}  // namespace edgedsm
