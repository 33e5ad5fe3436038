// Floating-point arithmetic that one thread does on behalf of another.
#pragma once

#include <cstdint>

#include "base/records/rewritten.hpp"

namespace edgedsm {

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
