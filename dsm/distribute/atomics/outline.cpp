// AArch64's outline atomics, which GCC calls for `__sync` where it may not assume LSE instructions.
// These come before libgcc's on the linker's line.
//
// They would call themselves, unless this folder were built with -mno-outline-atomics.
#include "atomics/access.hpp"

#ifdef __aarch64__

using edgedsm::distribute::perform;
using edgedsm::distribute::Verb;

// NOLINTBEGIN(bugprone-macro-parentheses, bugprone-reserved-identifier)
#define EDGEDSM_UPDATE(Word, name, order, verb, operand)       \
  extern "C" Word __aarch64_##name(Word value, Word* object) { \
    return perform<verb, Word>(object, order, operand);        \
  }
#define EDGEDSM_SWAP(Word, name, order)                                       \
  extern "C" Word __aarch64_##name(Word expected, Word value, Word* object) { \
    return perform<Verb::compare_swap>(object, order, value, expected);       \
  }
#define EDGEDSM_WORD(Word, ending, order)                             \
  EDGEDSM_SWAP(Word, cas##ending, order)                              \
  EDGEDSM_UPDATE(Word, swp##ending, order, Verb::exchange, value)     \
  EDGEDSM_UPDATE(Word, ldadd##ending, order, Verb::fetch_add, value)  \
  EDGEDSM_UPDATE(Word, ldclr##ending, order, Verb::fetch_and, ~value) \
  EDGEDSM_UPDATE(Word, ldeor##ending, order, Verb::fetch_xor, value)  \
  EDGEDSM_UPDATE(Word, ldset##ending, order, Verb::fetch_or, value)
#define EDGEDSM_ORDER(name, order)             \
  EDGEDSM_WORD(std::uint8_t, 1_##name, order)  \
  EDGEDSM_WORD(std::uint16_t, 2_##name, order) \
  EDGEDSM_WORD(std::uint32_t, 4_##name, order) \
  EDGEDSM_WORD(std::uint64_t, 8_##name, order) \
  EDGEDSM_SWAP(edgedsm::distribute::Word16, cas16_##name, order)

EDGEDSM_ORDER(relax, __ATOMIC_RELAXED)
EDGEDSM_ORDER(acq, __ATOMIC_ACQUIRE)
EDGEDSM_ORDER(rel, __ATOMIC_RELEASE)
EDGEDSM_ORDER(acq_rel, __ATOMIC_ACQ_REL)
EDGEDSM_ORDER(sync, __ATOMIC_SEQ_CST)
// NOLINTEND(bugprone-macro-parentheses, bugprone-reserved-identifier)

#endif
