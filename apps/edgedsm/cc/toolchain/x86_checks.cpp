#include "cc/toolchain/x86_checks.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cc/toolchain/marker.hpp"
#include "rewritten.hpp"

namespace edgedsm::toolchain {
namespace {

using Needs = rewritten::Check::Needs;
constexpr auto nowhere = std::string_view::npos;

// Below the stack pointer lie the return address of a check, the `Check`, and two saved registers.
constexpr std::string_view save_registers = "mov %rax,-32(%rsp); mov %rcx,-40(%rsp)";
constexpr std::string_view restore_registers = "mov -32(%rsp),%rax; mov -40(%rsp),%rcx";
constexpr std::string_view find_ranges = "mov edgedsm_checked_ranges@gottpoff(%rip),%rcx";

enum class FlagUse : std::uint8_t { none, read, overwritten };

/// From the compiler's description of one instruction, without its notes.
FlagUse flag_use_of(std::string_view pattern) {
  FlagUse use = FlagUse::none;
  for (std::size_t at = 0; (at = pattern.find(" 17 flags)", at)) != nowhere; ++at) {
    const std::string_view before = pattern.substr(0, pattern.rfind("(reg", at));
    if (!before.ends_with("(set ") && !before.ends_with("(clobber ")) return FlagUse::read;
    use = FlagUse::overwritten;
  }
  return use;
}

/// Whether the flags may be changed before and after the first instruction of `source`. It is sure
/// only if they are soon overwritten, with no jump in between.
bool flags_are_free(std::string_view source) {
  constexpr int most_instructions = 32;
  for (int number = 0; number < most_instructions; ++number) {
    const std::size_t end = source.find("\n#(");
    const std::string_view text = source.substr(0, end);
    const FlagUse use =
        flag_use_of(text.substr(0, std::min(text.find("(expr_list"), text.find("\n\t"))));
    if (use != FlagUse::none) return use == FlagUse::overwritten && number != 0;
    if (text.starts_with("#(call_insn")) return number != 0;
    if (text.starts_with("#(jump_insn")) return number != 0 && text.find("return)") != nowhere;
    if (end == nowhere) break;
    source.remove_prefix(end + 1);
  }
  return false;
}

std::string call_check(Needs needs, std::size_t range) {
  return fmt::format("movw ${},-16(%rsp); call *edgedsm_check@GOTPCREL(%rip)",
                     range << 8 | static_cast<std::size_t>(needs));
}

struct Checks {
  /// It starts with the address in %rax.
  std::string before;
  std::string after;
};

Checks plain_checks(const VolatileUse& use) {
  std::string calls;
  if (use.loads) calls += call_check(Needs::load, rewritten::unused_range) + "; ";
  if (use.stores) calls += call_check(Needs::store, rewritten::unused_range) + "; ";
  const auto move_address = [](std::ptrdiff_t bytes) {
    return fmt::format("{}; mov -24(%rsp),%rax; lea {}(%rax),%rax; mov %rax,-24(%rsp); {}; ",
                       save_registers, bytes, restore_registers);
  };
  std::string all = calls;
  for (const std::ptrdiff_t offset : use.further_words())
    all += move_address(offset) + calls + move_address(-offset);
  return {fmt::format("{}; {}", restore_registers, all), all};
}

/// These call only if the address is outside one of the thread's checked ranges, or if that range
/// has been emptied meanwhile.
Checks skipping_checks(const VolatileUse& use) {
  const std::size_t range = use.range();
  const std::size_t begin = range * sizeof(rewritten::CheckedRange);
  const std::size_t bytes = begin + offsetof(rewritten::CheckedRange, bytes);
  const std::string call = call_check(use.stores ? Needs::store : Needs::load, range);
  return {fmt::format("{0}; {1}; sub %fs:{2}(%rcx),%rax; {1}; cmp %fs:{3}(%rcx),%rax; {4}; "
                      "jb 73303f; {5}; 73303:",
                      find_ranges, x86_marker, begin, bytes, restore_registers, call),
          fmt::format("mov %rcx,-40(%rsp); {}; {}; cmpq $0,%fs:{}(%rcx); mov -40(%rsp),%rcx; "
                      "jne 73304f; {}; 73304:",
                      find_ranges, x86_marker, bytes, call)};
}

/// The same operand, for when the stack pointer is so many bytes lower.
std::string seen_from_below(std::string_view operand, int bytes, bool intel) {
  std::string text(operand);
  const std::size_t base = text.find(intel ? "[rsp" : "(%rsp");
  if (bytes == 0 || base == nowhere) return text;
  return text.insert(intel ? base + 4 : base, fmt::format("+{}", bytes));
}

}  // namespace

std::optional<std::string> with_x86_checks(const Statement& statement, const VolatileUse& use) {
  const bool intel = !statement.intel.empty();
  const auto memory = std::ranges::find_if(statement.operands, [&](std::string_view operand) {
    return operand.find(intel ? '[' : '(') != nowhere && !operand.starts_with("%st(");
  });
  const std::string_view name = statement.mnemonic;
  if (memory == statement.operands.end() || memory->find(':') != nowhere || name.starts_with("lea"))
    return std::nullopt;
  const bool skips =
      use.loads != use.stores && use.further_words().empty() && flags_are_free(use.source);
  const Checks checks = skips ? skipping_checks(use) : plain_checks(use);
  const bool needs_stack_pointer =
      name.starts_with("push") || name.starts_with("pop") || name.starts_with("call") ||
      name.starts_with("jmp") ||
      std::ranges::count(statement.operands, intel ? "rsp" : "%rsp") != 0;

  const int moved_bytes = use.has_red_zone ? 128 : 0;
  const std::string operand = seen_from_below(*memory, moved_bytes, intel);
  Statement access = statement;
  if (!needs_stack_pointer) access.operands[memory - statement.operands.begin()] = operand;
  const auto move_stack = [](int bytes) {
    return bytes != 0 ? fmt::format("lea {}(%rsp),%rsp; ", bytes) : "";
  };
  const auto in_our_syntax = [&](const std::string& text) {
    return intel ? fmt::format(".att_syntax; {}; {}", text, statement.intel) : text;
  };
  // An operand may begin with the star of an indirect call, and end with a mask in braces.
  std::string_view place = std::string_view(operand).substr(operand.starts_with('*') ? 1 : 0);
  place = place.substr(0, place.find('{'));
  const std::string back = move_stack(moved_bytes);
  return fmt::format(
      "{}; {}; {}; {}; {}", in_our_syntax(move_stack(-moved_bytes) + std::string(save_registers)),
      intel ? fmt::format("lea rax,{}", place) : fmt::format("lea {},%rax", place),
      in_our_syntax(fmt::format("mov %rax,-24(%rsp); {}; {}", checks.before,
                                needs_stack_pointer ? back : "")),
      access.text(), in_our_syntax(needs_stack_pointer ? "" : checks.after + "; " + back));
}

}  // namespace edgedsm::toolchain
