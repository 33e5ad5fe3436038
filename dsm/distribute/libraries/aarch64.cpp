// The encodings are those of the Arm Architecture Reference Manual, chapter C4. Every instruction
// has four bytes, so a branch fits in the place of each.
#include <sys/mman.h>

#include <algorithm>
#include <cstddef>

#include "base/bytes.hpp"
#include "base/records/rewritten.hpp"
#include "core/libraries.hpp"
#include "libraries/editing.hpp"
#include "libraries/machine_code.hpp"
#include "runtime/right_checks.hpp"

extern "C" void edgedsm_instruction();

namespace edgedsm::distribute {
namespace {

using Word = std::uint32_t;
using Words = std::span<Word>;

constexpr std::size_t branch_reach_bytes = std::size_t{128} << 20;
constexpr std::size_t most_detour_words = 16;
constexpr Word stack_pointer = 31;

bool is_store_exclusive(Word word) {
  const bool of_one = (word & 0x3fe00000) == 0x08000000;
  const bool of_pair = (word & 0xbfe00000) == 0x88200000;
  return of_one || of_pair;
}

/// `ldapur` and `stlur`, which alone have an offset.
bool is_unscaled(Word word) { return (word & 0x3f200c00) == 0x19000000; }

/// An exclusive store is left as it is: its load has had the page guarded, and a call between the
/// two would make it fail for ever.
bool is_atomic(Word word) {
  const bool exclusive_ordered_or_cas = (word & 0x3f000000) == 0x08000000;
  const bool update_or_ldapr = (word & 0x3f200c00) == 0x38200000;
  const bool update_of_pair = (word & 0xff200c00) == 0x19200000;
  return (exclusive_ordered_or_cas && !is_store_exclusive(word)) || update_or_ldapr ||
         update_of_pair || is_unscaled(word);
}

/// `dmb`. The relaxed loads and stores that it orders are plain ones, so it becomes a flush.
bool is_fence(Word word) { return (word & 0xfffff0ff) == 0xd50330bf; }

/// `mrs` from one of the registers that identify the processor.
bool reads_identity(Word word) { return (word & 0xfffff000) == 0xd5380000; }

/// Whether it is in none of the main groups of instructions. Zeros pad between functions.
bool is_unallocated(Word word) {
  const Word group = word >> 25 & 15;
  return group == 1 || group == 3 || (group == 0 && word != 0);
}

Words words_of(Bytes code) { return {reinterpret_cast<Word*>(code.data()), code.size() / 4}; }

/// What lies between the known functions may be assembly with no entry in the table, or constants.
/// It counts as code only if every word of it can be an instruction.
std::vector<Word*> find_in_code(const LoadedObject& object, Bytes segment, const auto& wanted) {
  std::vector<Word*> found;
  const auto sweep = [&](Bytes code, bool is_function) {
    if (!is_function && std::ranges::any_of(words_of(code), is_unallocated)) return;
    for (Word& word : words_of(code)) {
      if (wanted(word)) found.push_back(&word);
    }
  };
  Functions(object).for_each_part(segment, sweep);
  return found;
}

std::vector<Bytes> executable_segments(const LoadedObject& object) {
  std::vector<Bytes> segments;
  for (const Elf64_Phdr& header : object.segments()) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0)
      segments.push_back(object.memory_of(header));
  }
  return segments;
}

Word branch(const Word* from, const Word* to) {
  return 0x14000000 | (static_cast<Word>(to - from) & 0x3ffffff);
}

/// `add` or `sub`, with a number of up to 12 bits.
Word add(Word to, Word from, int number) {
  return (number < 0 ? 0xd1000000 : 0x91000000) | std::abs(number) << 10 | from << 5 | to;
}

/// Writes the detour of one instruction. The function's address follows its last instruction.
void write_detour(Word* next, const Word* site) {
  constexpr int frame_bytes = sizeof(rewritten::Instruction) + 16;
  constexpr Word saved_at = sizeof(rewritten::Instruction) / 8 << 15;
  Word* const function_at = next + most_detour_words - 2;
  const Word instruction = *site;
  const bool flushes = is_fence(instruction);
  const auto function = flushes ? edgedsm_instruction : edgedsm_check;
  std::ranges::copy(bytes_of(function), reinterpret_cast<std::byte*>(function_at));
  const auto write = [&](Word word) { *next++ = word; };

  write(add(stack_pointer, stack_pointer, -frame_bytes));
  write(0xa9007bf0 | saved_at);  // stp x16, x30, [sp, SAVED]
  // Halfwords of the request: the verb of an `Instruction`, or the needs and range of a `Check`.
  const auto write_half = [&](Word value, Word at) {
    write(0x52800010 | value << 5);    // mov w16, VALUE
    write(0x790003f0 | at / 2 << 10);  // strh w16, [sp, AT]
  };
  if (flushes) {
    write_half(static_cast<Word>(rewritten::Verb::flush), offsetof(rewritten::Instruction, verb));
  } else {
    const Word base = instruction >> 5 & 31;
    const int offset = is_unscaled(instruction) ? static_cast<int>(instruction << 11) >> 23 : 0;
    write(add(16, base, offset + (base == stack_pointer ? frame_bytes : 0)));
    write(0xf90003f0);  // str x16, [sp]
    write_half(rewritten::unused_range << 8 | static_cast<Word>(rewritten::Check::Needs::guard),
               offsetof(rewritten::Check, needs));
  }
  write(0x58000010 | static_cast<Word>(function_at - next) << 5);  // ldr x16, FUNCTION
  write(0xd63f0200);                                               // blr x16
  write(0xa9407bf0 | saved_at);                                    // ldp x16, x30, [sp, SAVED]
  write(add(stack_pointer, stack_pointer, frame_bytes));
  write(instruction);
  write(branch(next, site + 1));
}

/// The processor's cache of instructions does not see stores by itself.
void change_code(Bytes code, const std::function<void()>& change) {
  while_writable(code, PROT_READ | PROT_EXEC, change);
  auto* const start = reinterpret_cast<char*>(code.data());
  __builtin___clear_cache(start, start + code.size());
}

}  // namespace

std::vector<Trap> patch_atomic_instructions(const LoadedObject& object) {
  for (const Bytes segment : executable_segments(object)) {
    // The runtime calls libstdc++ too, in places where it cannot flush.
    const bool flushes = libraries.at(segment.data()) != nullptr;
    const std::vector<Word*> sites = find_in_code(
        object, segment, [=](Word word) { return is_atomic(word) || (flushes && is_fence(word)); });
    if (sites.empty()) continue;
    const Bytes room =
        map_near(segment, sites.size() * most_detour_words * sizeof(Word), branch_reach_bytes);
    const auto detour = [&](std::size_t site) { return &words_of(room)[site * most_detour_words]; };
    change_code(room, [&] {
      for (std::size_t at = 0; at < sites.size(); ++at) write_detour(detour(at), sites[at]);
    });
    change_code(segment, [&] {
      for (std::size_t at = 0; at < sites.size(); ++at) *sites[at] = branch(sites[at], detour(at));
    });
  }
  return {};
}

bool asks_for_features(const LoadedObject& object) {
  const DynamicSection dynamic = object.dynamic();
  // The loader gives the features to the function that resolves such a relocation.
  const auto is_resolved = [](const Elf64_Rela& relocation) {
    return ELF64_R_TYPE(relocation.r_info) == R_AARCH64_IRELATIVE;
  };
  // libgcc's own code, such as its outline atomics, uses the second name.
  return dynamic.imports("getauxval") || dynamic.imports("__getauxval") ||
         std::ranges::any_of(dynamic.relocations(), is_resolved) ||
         std::ranges::any_of(dynamic.function_relocations(), is_resolved) ||
         std::ranges::any_of(executable_segments(object), [&](Bytes segment) {
           return !find_in_code(object, segment, reads_identity).empty();
         });
}

/// A load that acquires has an instruction of its own here, or a fence after it.
bool may_be_atomic_load(const std::byte* /*instruction*/) { return false; }

}  // namespace edgedsm::distribute
