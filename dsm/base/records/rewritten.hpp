// What our assembler writes in place of an atomic instruction and around a `volatile` access, and
// the runtime reads.
#pragma once

#include <array>
#include <cstdint>

namespace edgedsm::rewritten {

enum class Verb : std::uint8_t {
  load,
  exchange,
  add,
  subtract,
  bit_and,
  bit_or,
  bit_xor,
  /// `and` with the value's complement.
  clear,
  /// For 16 bytes, it leaves zero in `value[0]` if it has stored.
  compare_swap,
  /// The value is a signed number of bits from the address. The earlier bit is left in `old[0]`.
  set_bit,
  reset_bit,
  flip_bit,
  flush,
  /// An acquire and a release that order plain accesses with atomics only.
  fence,
};

/// The last two give their right operand unless the left one compares as greater, or as less.
enum class Arithmetic : std::uint8_t { add, subtract, multiply, maximum, minimum };

/// What rewritten code asks of `edgedsm_fold_4` and `edgedsm_fold_8`.
struct Fold {
  Arithmetic arithmetic;
  /// The word is the right operand.
  bool is_reversed;

  std::uint32_t code() const {
    return 2 * static_cast<std::uint32_t>(arithmetic) + (is_reversed ? 1 : 0);
  }
  static Fold of(std::uint32_t code) { return {static_cast<Arithmetic>(code / 2), code % 2 != 0}; }
};

/// The unwinder's instructions for each rewritten function begin with this one, which changes
/// nothing: DW_CFA_GNU_args_size, with zero.
inline constexpr std::array<std::uint8_t, 2> function_mark{0x2e, 0};

/// On the stack, just above the return address of a call that preserves every register and flag.
struct Instruction {
  std::uint64_t old[2];
  std::uint64_t value[2];
  std::uint64_t expected[2];
  std::uint64_t address;
  Verb verb;
  std::uint8_t bytes;
};

/// What rewritten code asks of `edgedsm_check`. On x86-64 it lies at -24(%rsp) before the call, and
/// on AArch64 at [sp].
struct Check {
  enum class Needs : std::uint8_t { load, store, guard };

  std::uint64_t address;
  Needs needs;
  /// Which of the thread's ranges the caller has looked at.
  std::uint8_t range;
};

/// Addresses that a thread may load from, or store to, without a check. Only `bytes` is ever
/// cleared.
struct CheckedRange {
  std::uint64_t begin;
  std::uint64_t bytes;
};
/// Even ones are for loads, and odd ones for stores. No caller looks at the last.
using CheckedRanges = std::array<CheckedRange, 17>;
inline constexpr std::uint8_t unused_range = 16;

}  // namespace edgedsm::rewritten
