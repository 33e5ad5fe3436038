#include <Zydis/Zydis.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "base/bytes.hpp"
#include "libraries/editing.hpp"
#include "libraries/machine_code.hpp"
#include "runtime/right_checks.hpp"

namespace edgedsm::distribute {
namespace {

using Decoded = ZydisDecodedInstruction;

constexpr std::size_t jump_bytes = 5;
/// A detour is 62 bytes of ours, and at most 15 of the atomic instruction and 19 of the next ones.
constexpr std::size_t most_detour_bytes = 128;

/// False if the bytes are no instruction.
bool decode(ConstBytes code, Decoded& instruction) {
  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
  return ZYAN_SUCCESS(
      ZydisDecoderDecodeInstruction(&decoder, nullptr, code.data(), code.size(), &instruction));
}

bool has_prefix(const Decoded& instruction, std::uint8_t value) {
  return std::ranges::any_of(std::span(instruction.raw.prefixes, instruction.raw.prefix_count),
                             [value](const auto& prefix) { return prefix.value == value; });
}

bool has_memory_operand(const Decoded& instruction) {
  return (instruction.attributes & ZYDIS_ATTRIB_HAS_MODRM) != 0 && instruction.raw.modrm.mod != 3;
}

bool uses_own_address(const Decoded& instruction) {
  return has_memory_operand(instruction) && instruction.raw.modrm.mod == 0 &&
         instruction.raw.modrm.rm == 5;
}

bool uses_stack_pointer(const Decoded& instruction) {
  return instruction.raw.modrm.rm == 4 && instruction.raw.sib.base == 4 &&
         instruction.raw.rex.B == 0;
}

bool is_locked(const Decoded& instruction) { return has_prefix(instruction, 0xf0); }

/// A library's own variables are guarded from the start, and its fixed thread-locals are private.
/// An instruction that adds nothing to the stack is a fence.
bool needs_patch(const Decoded& instruction) {
  if (!has_memory_operand(instruction) ||
      (instruction.mnemonic != ZYDIS_MNEMONIC_XCHG && !is_locked(instruction)))
    return false;
  const auto& immediate = instruction.raw.imm[0];
  const bool is_fence =
      uses_stack_pointer(instruction) && immediate.size != 0 && immediate.value.u == 0;
  return !is_fence && !uses_own_address(instruction) && !has_prefix(instruction, 0x64) &&
         !has_prefix(instruction, 0x65);
}

/// Null unless it is a direct jump or call.
const std::byte* target_of(const Decoded& instruction, const std::byte* start) {
  const auto& immediate = instruction.raw.imm[0];
  return immediate.is_relative != 0 ? start + instruction.length + immediate.value.s : nullptr;
}

/// Another prefix, the escape to more opcodes, or an operation that can be locked.
bool may_follow_lock(std::uint8_t byte) {
  constexpr std::array<std::uint8_t, 14> others{0x0f, 0x66, 0x67, 0x80, 0x81, 0x83, 0x86,
                                                0x87, 0xf2, 0xf3, 0xf6, 0xf7, 0xfe, 0xff};
  const bool is_rex = (byte & 0xf0) == 0x40;
  const bool is_arithmetic = byte < 0x38 && (byte & 6) == 0;
  return is_rex || is_arithmetic || std::ranges::count(others, byte) != 0;
}

struct Site {
  /// From the atomic instruction to the end of its function.
  Bytes code;
  /// Its function has a jump through a table, which may lead anywhere in it.
  bool unknown_targets;
};

/// Whether the byte may be part of an atomic instruction. An instruction begins in any 15 bytes of
/// code, so one of the ways to decode from those is the true one, and they soon fall into step.
bool may_be_in_atomic(ConstBytes code, std::size_t place) {
  constexpr std::size_t run_up_bytes = 32;
  const std::size_t first = place - std::min(place, run_up_bytes);
  std::uint64_t starts = first == 0 ? 1 : (1 << ZYDIS_MAX_INSTRUCTION_LENGTH) - 1;
  Decoded instruction;
  for (std::size_t at = first; at <= place; ++at, starts >>= 1) {
    if ((starts & 1) == 0 || !decode(code.subspan(at), instruction)) continue;
    if (at + instruction.length > place && needs_patch(instruction)) return true;
    starts |= std::uint64_t{1} << instruction.length;
  }
  return false;
}

/// It is several times as quick as decoding all of the code, which takes a second for OpenBLAS.
bool may_have_atomic(ConstBytes code) {
  const auto* const bytes = reinterpret_cast<const std::uint8_t*>(code.data());
  for (std::size_t at = 0; at + 1 < code.size(); ++at) {
    if (bytes[at] != 0xf0 && (bytes[at] | 1) != 0x87) continue;
    // It is the prefix `lock`, or else the opcode of `xchg`.
    const bool plausible =
        bytes[at] == 0xf0 ? may_follow_lock(bytes[at + 1]) : bytes[at + 1] < 0xc0;
    if (plausible && may_be_in_atomic(code, at)) return true;
  }
  return false;
}

/// Finds the atomic instructions in one executable segment, and every address near one that is
/// jumped to.
class Survey {
 public:
  Survey(Bytes segment, const Functions& functions) : segment_(segment), targets_(segment.size()) {
    functions.for_each_part(segment,
                            [this](Bytes code, bool is_function) { sweep(code, is_function); });
    if (!sites.empty()) note_far_jumps();
  }

  bool is_target(const std::byte* address) const { return targets_[address - segment_.data()]; }

  std::vector<Site> sites;

 private:
  void note_target(const std::byte* target) {
    if (holds(segment_, target)) targets_[target - segment_.data()] = true;
  }

  // The cold part of a function lies elsewhere, and may jump back into it. Bytes that only look
  // like such a jump do no harm.
  void note_far_jumps() {
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(segment_.data());
    for (std::size_t at = 1; at + jump_bytes < segment_.size(); ++at) {
      if (bytes[at] != 0xe9 && (bytes[at - 1] != 0x0f || (bytes[at] & 0xf0) != 0x80)) continue;
      ConstBytes distance = segment_.subspan(at + 1);
      note_target(&segment_[at + jump_bytes] + take<std::int32_t>(distance));
    }
  }

  // What lies between the known functions may be assembly with no entry in the table, or constants.
  // It counts as code only if all of it decodes, and a lone `xchg` is too likely in constants.
  void sweep(Bytes code, bool is_function) {
    if (!may_have_atomic(code)) return;
    const std::size_t first_site = sites.size();
    bool unknown_targets = !is_function;
    Decoded instruction;
    for (; !code.empty() && decode(code, instruction); code = code.subspan(instruction.length)) {
      const std::byte* const target = target_of(instruction, code.data());
      note_target(target);
      unknown_targets |= instruction.mnemonic == ZYDIS_MNEMONIC_JMP && target == nullptr;
      if (needs_patch(instruction) && (is_function || is_locked(instruction)))
        sites.push_back({code, false});
    }
    if (!is_function && !code.empty()) sites.resize(first_site);
    for (Site& site : std::span(sites).subspan(first_site)) site.unknown_targets = unknown_targets;
  }

  Bytes segment_;
  std::vector<bool> targets_;
};

/// Writes machine code.
class Code {
 public:
  explicit Code(Bytes room) : room_(room) {}

  std::byte* next() const { return room_.data(); }
  void add(ConstBytes bytes) { put(room_, bytes); }
  void add(std::initializer_list<std::uint8_t> bytes) { add(std::as_bytes(std::span(bytes))); }
  /// Ends an instruction with the distance from its end to `target`.
  void add_distance_to(const void* target) {
    add(bytes_of(static_cast<std::int32_t>(static_cast<const std::byte*>(target) - next() - 4)));
  }
  void add_jump_to(const void* target) {
    add({0xe9});
    add_distance_to(target);
  }

 private:
  Bytes room_;
};

/// The library may keep values in the 128 bytes below the stack pointer, so this steps over them.
void add_check(Code& code, const Decoded& atomic, const std::byte* start, const void* check) {
  const auto& raw = atomic.raw;
  code.add({0x48, 0x8d, 0x64, 0x24, 0x80});  // lea -128(%rsp),%rsp
  code.add({0x48, 0x89, 0x44, 0x24, 0xe0});  // mov %rax,-32(%rsp)
  // lea OPERAND,%rax
  code.add({static_cast<std::uint8_t>(0x48 | raw.rex.X << 1 | raw.rex.B), 0x8d,
            static_cast<std::uint8_t>(raw.modrm.mod << 6 | raw.modrm.rm)});
  code.add({start + raw.modrm.offset + 1, std::size_t{raw.modrm.rm == 4} + raw.disp.size / 8});
  if (uses_stack_pointer(atomic))
    code.add({0x48, 0x8d, 0x80, 0x80, 0, 0, 0});  // lea 128(%rax),%rax
  code.add({0x48, 0x89, 0x44, 0x24, 0xe8});       // mov %rax,-24(%rsp)
  code.add({0x48, 0x8b, 0x44, 0x24, 0xe0});       // mov -32(%rsp),%rax
  code.add({0x66, 0xc7, 0x44, 0x24, 0xf0, static_cast<std::uint8_t>(rewritten::Check::Needs::guard),
            rewritten::unused_range});  // movw $...,-16(%rsp)
  code.add({0xff, 0x15});               // call *CHECK(%rip)
  code.add_distance_to(check);
  code.add({0x48, 0x8d, 0xa4, 0x24, 0x80, 0, 0, 0});  // lea 128(%rsp),%rsp
}

/// Zero, or the condition's code plus 0x80, as the long form of the jump has it.
std::uint8_t condition_of(const Decoded& instruction) {
  const int short_or_long = instruction.opcode_map == ZYDIS_OPCODE_MAP_DEFAULT ? 0x70 : 0x80;
  const bool jumps =
      instruction.raw.imm[0].is_relative != 0 && (instruction.opcode & 0xf0) == short_or_long;
  return jumps ? 0x80 | (instruction.opcode & 0xf) : 0;
}

bool can_move(const Decoded& instruction) {
  const bool plain = instruction.raw.imm[0].is_relative == 0 && !uses_own_address(instruction) &&
                     instruction.mnemonic != ZYDIS_MNEMONIC_CALL && !needs_patch(instruction);
  return plain || condition_of(instruction) != 0;
}

/// The atomic instruction, and as many after it as a jump needs, if those can run elsewhere and
/// nothing else leads to them.
std::vector<Decoded> instructions_to_move(const Site& site, const Survey& survey) {
  std::vector<Decoded> moved(1);
  decode(site.code, moved[0]);
  for (std::size_t bytes = moved[0].length; bytes < jump_bytes; bytes += moved.back().length) {
    const ZydisMnemonic last = moved.back().mnemonic;
    const Bytes rest = site.code.subspan(bytes);
    if (site.unknown_targets || last == ZYDIS_MNEMONIC_RET || last == ZYDIS_MNEMONIC_UD2 ||
        !decode(rest, moved.emplace_back()) || !can_move(moved.back()) ||
        survey.is_target(rest.data()))
      return {moved[0]};
  }
  return moved;
}

void patch(const Site& site, const Survey& survey, Code& detours, const void* check,
           std::vector<Trap>& traps) {
  const std::byte* const detour = detours.next();
  const std::vector<Decoded> moved = instructions_to_move(site, survey);
  add_check(detours, moved[0], site.code.data(), check);
  const std::byte* end = site.code.data();
  for (const Decoded& instruction : moved) {
    if (const std::uint8_t condition = condition_of(instruction)) {
      detours.add({0x0f, condition});
      detours.add_distance_to(target_of(instruction, end));
    } else {
      detours.add({end, instruction.length});
    }
    end += instruction.length;
  }
  detours.add_jump_to(end);
  // Some assembly jumps over the prefix `lock` when it is alone.
  if (end >= site.code.data() + jump_bytes && !survey.is_target(&site.code[1]))
    return Code(site.code).add_jump_to(detour);
  Code(site.code).add({0x06});  // no instruction in 64-bit code
  traps.push_back({reinterpret_cast<std::uintptr_t>(site.code.data()),
                   reinterpret_cast<std::uintptr_t>(detour)});
}

}  // namespace

std::vector<Trap> patch_atomic_instructions(const LoadedObject& object) {
  std::vector<Trap> traps;
  for (const Elf64_Phdr& header : object.segments()) {
    if (header.p_type != PT_LOAD || (header.p_flags & PF_X) == 0) continue;
    const Bytes segment = object.memory_of(header);
    const Survey survey(segment, Functions(object));
    if (survey.sites.empty()) continue;
    const Bytes room = map_near(segment, (survey.sites.size() + 1) * most_detour_bytes, INT32_MAX);
    Code detours(room);
    detours.add(bytes_of(&edgedsm_check));
    while_writable(room, PROT_READ | PROT_EXEC, [&] {
      while_writable(segment, PROT_READ | PROT_EXEC, [&] {
        for (const Site& site : survey.sites) patch(site, survey, detours, room.data(), traps);
      });
    });
  }
  return traps;
}

bool asks_for_features(const LoadedObject& object) {
  bool asks = false;
  const auto look_at = [&](ConstBytes code, bool is_function) {
    if (memmem(code.data(), code.size(), "\x0f\xa2", 2) == nullptr) return;
    bool found = false;
    for (Decoded next; !code.empty() && decode(code, next); code = code.subspan(next.length))
      found |= next.mnemonic == ZYDIS_MNEMONIC_CPUID;
    // As in a survey, what lies between functions is code only if all of it decodes.
    asks |= found && (is_function || code.empty());
  };
  for (const Elf64_Phdr& header : object.segments()) {
    if (header.p_type == PT_LOAD && (header.p_flags & PF_X) != 0)
      Functions(object).for_each_part(object.memory_of(header), look_at);
  }
  return asks;
}

bool may_be_atomic_load(const std::byte* instruction) {
  constexpr std::array integer_loads{ZYDIS_MNEMONIC_MOV,   ZYDIS_MNEMONIC_MOVZX,
                                     ZYDIS_MNEMONIC_MOVSX, ZYDIS_MNEMONIC_MOVSXD,
                                     ZYDIS_MNEMONIC_CMP,   ZYDIS_MNEMONIC_TEST};
  // The decoder reads no further than the instruction goes.
  Decoded decoded;
  return decode({instruction, ZYDIS_MAX_INSTRUCTION_LENGTH}, decoded) &&
         std::ranges::count(integer_loads, decoded.mnemonic) != 0;
}

}  // namespace edgedsm::distribute
