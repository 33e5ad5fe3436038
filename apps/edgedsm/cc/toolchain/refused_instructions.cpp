#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "cc/toolchain/disassembly.hpp"
#include "cc/toolchain/marker.hpp"
#include "cc/toolchain/refusals.hpp"

namespace edgedsm::toolchain {
namespace {

#ifdef __aarch64__
constexpr std::string_view marker = aarch64_marker;
/// How many instructions it vouches for. In place of a call of `__tls_get_addr`, the linker reads
/// the thread pointer with the third.
constexpr int marker_reach = 3;

bool is_atomic(std::string_view text) {
  constexpr std::array stems{"ldx",    "ldax",   "ldar",   "ldap",  "stlr",  "stlur",  "cas",
                             "swp",    "ldadd",  "ldclr",  "ldeor", "ldset", "ldsmax", "ldsmin",
                             "ldumax", "ldumin", "stadd",  "stclr", "steor", "stset",  "stsmax",
                             "stsmin", "stumax", "stumin", "dmb"};
  return std::ranges::any_of(stems, [&](const char* stem) { return text.starts_with(stem); });
}

bool reads_thread_pointer(std::string_view text) { return text.ends_with(", tpidr_el0"); }
#else
bool contains(std::string_view text, std::string_view part) { return text.find(part) != text.npos; }

constexpr std::string_view marker = x86_marker;
constexpr int marker_reach = 1;

bool is_atomic(std::string_view text) {
  const bool exchanges = text.starts_with("xchg ") || contains(text, " xchg ");
  return text.starts_with("lock ") || contains(text, " lock ") || text == "mfence" ||
         (exchanges && (contains(text, "(") || contains(text, "0x")));
}

/// Small positive offsets are the C library's, such as that of the stack's canary.
bool reads_thread_pointer(std::string_view text) {
  const std::size_t at = text.find("%fs:");
  if (at == text.npos) return false;
  const std::string_view offset = text.substr(at + 4, text.find(',', at) - at - 4);
  return offset == "0x0" || offset.starts_with("0xffff") || contains(offset, "(");
}
#endif

/// With single blanks, and without the disassembler's remarks.
std::string tidied(std::string_view text) {
  std::string result;
  for (const char letter : text.substr(0, std::min(text.find("# "), text.find('<')))) {
    const bool blank = letter == ' ' || letter == '\t';
    if (!blank || !result.ends_with(' ')) result += blank ? ' ' : letter;
  }
  if (result.ends_with(' ')) result.pop_back();
  return result;
}

}  // namespace

Words refused_instructions(const std::string& program, const LinkMap& map) {
  constexpr std::size_t most_refusals = 10;
  Words refusals;
  int since_marker = marker_reach;
  std::string named;
  for_each_instruction(program, [&](const Instruction& instruction) {
    const std::string text = tidied(instruction.text);
    since_marker = text == marker ? 0 : since_marker + 1;
    if (since_marker <= marker_reach || named == instruction.function) return;
    if (refusals.size() == most_refusals) return;
    const bool atomic = is_atomic(text);
    if (!atomic && !reads_thread_pointer(text)) return;
    named = instruction.function;
    refusals.push_back(fmt::format("{}: '{}' has {} '{}', which would act on one node's copy alone",
                                   object_at(instruction.address, map()), instruction.function,
                                   atomic ? "the atomic instruction" : "the thread-local access",
                                   text));
  });
  if (!refusals.empty()) {
    refusals.emplace_back(
        "compile such code with --distribute too, and give it no tls_model of its own; write "
        "assembly that is still refused with the __atomic built-ins");
  }
  return refusals;
}

}  // namespace edgedsm::toolchain
