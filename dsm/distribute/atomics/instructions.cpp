// What the assembler calls in place of an atomic instruction. The caller expects every register and
// flag to be as it was.
#include <cstddef>

#include "atomics/access.hpp"
#include "base/records/rewritten.hpp"
#include "linux/preserving_call.hpp"

extern "C" {
/// Set in a job of one node, where the program's own atomic instructions will do.
bool edgedsm_alone = false;
}

namespace edgedsm::distribute {
namespace {

const AtStart notes_being_alone([](Runtime&) { edgedsm_alone = this_node.nodes == 1; });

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
  if (instruction.verb == Asked::flush) return edgedsm_fence(__ATOMIC_SEQ_CST);
  if (instruction.verb == Asked::fence) return edgedsm_fence(__ATOMIC_ACQ_REL);
  if (instruction.bytes == 16) return swap_two_words(instruction);
  instruction.old[0] = instruction.bytes == 8   ? run_on_word<std::uint64_t>(instruction)
                       : instruction.bytes == 4 ? run_on_word<std::uint32_t>(instruction)
                       : instruction.bytes == 2 ? run_on_word<std::uint16_t>(instruction)
                                                : run_on_word<std::uint8_t>(instruction);
}

}  // namespace edgedsm::distribute

asm(EDGEDSM_PRESERVING_ENTRY("edgedsm_instruction", "edgedsm_run_instruction", 0));
asm(EDGEDSM_PRESERVING_ENTRY("edgedsm_instruction_wide", "edgedsm_run_instruction", 1));
