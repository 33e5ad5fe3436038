// Floating-point arithmetic that one thread does on behalf of another.
#pragma once

#include <cstdint>

#include "base/records/rewritten.hpp"

namespace edgedsm {

/// The word's new value, in the calling thread's modes.
template <class Number>
Number compute(rewritten::Fold fold, Number word, Number operand) {
  const Number left = fold.is_reversed ? operand : word;
  const Number right = fold.is_reversed ? word : operand;
  switch (fold.arithmetic) {
    case rewritten::Arithmetic::add:
      return word + operand;
    case rewritten::Arithmetic::subtract:
      return left - right;
    case rewritten::Arithmetic::multiply:
      return word * operand;
    case rewritten::Arithmetic::maximum:
      return left > right ? left : right;
    case rewritten::Arithmetic::minimum:
      break;
  }
  return left < right ? left : right;
}

/// The thread's rounding mode and its treatment of subnormal numbers travel with the operation, so
/// the result is the one that the thread itself would have had. Only x86-64 programs ask for these.
struct FloatFold {
  /// With the calling thread's modes.
  static FloatFold here(rewritten::Fold fold);
  /// The words hold a `float` or a `double`, by their `bytes`. The caller's own modes and flags
  /// stay as they are.
  std::uint64_t apply(std::uint64_t old, std::uint64_t operand, std::uint32_t bytes) const;

  std::uint32_t code;
};

}  // namespace edgedsm
