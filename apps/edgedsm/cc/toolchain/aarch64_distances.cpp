#include "cc/toolchain/aarch64_distances.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <unordered_map>
#include <vector>

namespace edgedsm::toolchain {
namespace {

using Lines = std::vector<std::string>;

/// Without the empty lines that annotations have left.
std::vector<std::string*> code_of(Lines& lines) {
  std::vector<std::string*> code;
  for (std::string& line : lines) {
    if (!line.empty() && !line.starts_with('#') && !line.starts_with(".loc")) code.push_back(&line);
  }
  return code;
}

bool exchange_text(std::string& line, std::string_view before, std::string_view after) {
  const std::size_t at = line.find(before);
  if (at != line.npos) line.replace(at, before.size(), after);
  return at != line.npos;
}

/// GCC writes the three instructions together, here for bytes:
///
///     ldrb w1, [x1,w0,uxtw]
///     adr  x2, .Lrtx4
///     add  x1, x2, w1, sxtb #2
void widen_dispatch(std::string& load, std::string& add) {
  if (add.ends_with("sxtw #2")) return;
  const bool bytes = add.ends_with("sxtb #2");
  if (!exchange_text(add, bytes ? "sxtb" : "sxth", "sxtw") ||
      !exchange_text(load, bytes ? "ldrb" : "ldrh", "ldr") ||
      !exchange_text(load, bytes ? "uxtw]" : "uxtw #1]", "uxtw #2]")) {
    throw std::invalid_argument(fmt::format(
        "--distribute does not know the switch table that '{}' reads: add -fno-jump-tables", load));
  }
}

void widen_tables(const std::vector<std::string*>& code) {
  for (std::size_t at = 1; at + 1 < code.size(); ++at) {
    std::string& line = *code[at];
    if (line.starts_with("adr\t") && line.find(", .Lrtx") != line.npos) {
      widen_dispatch(*code[at - 1], *code[at + 1]);
    }
  }
  for (std::string* line : code) {
    if (line->starts_with('.') && line->find(" - .Lrtx") != line->npos) {
      line->replace(0, line->find('('), ".4byte\t");
    }
  }
}

/// How far the instruction can branch; zero if it is no conditional branch.
std::int64_t reach_bytes(std::string_view mnemonic) {
  if (mnemonic == "tbz" || mnemonic == "tbnz") return 32 << 10;
  if (mnemonic == "cbz" || mnemonic == "cbnz") return 1 << 20;
  if (mnemonic.starts_with("cb")) return 1 << 10;  // compare and branch, of Armv9.6
  return mnemonic.starts_with('b') && mnemonic.size() > 2 ? 1 << 20 : 0;
}

/// At least what the line takes, even if it is a branch that becomes three instructions.
std::int64_t most_bytes(std::string_view line) {
  if (line.ends_with(':') || line.starts_with(".cfi")) return 0;
  if (line.starts_with(".p2align") || line.starts_with(".align")) return 64;
  const bool branches = reach_bytes(line.substr(0, line.find_first_of(" \t"))) != 0;
  return 4 * (std::ranges::count(line, ';') + (branches ? 3 : 1));
}

void widen_branches(const std::vector<std::string*>& code) {
  std::unordered_map<std::string, std::int64_t> labels;
  std::vector<std::int64_t> offsets{0};
  for (const std::string* line : code) {
    if (line->ends_with(':')) labels[line->substr(0, line->size() - 1)] = offsets.back();
    offsets.push_back(offsets.back() + most_bytes(*line));
  }
  for (std::size_t at = 0; at < code.size(); ++at) {
    std::string& line = *code[at];
    const std::int64_t reach = reach_bytes(line.substr(0, line.find_first_of(" \t")));
    if (reach == 0) continue;
    const std::size_t last = line.find_last_of(" \t,") + 1;
    const auto label = labels.find(line.substr(last));
    if (label == labels.end() || std::abs(label->second - offsets[at]) < reach) continue;
    line = fmt::format("{}.+8; b .+8; b {}", line.substr(0, last), label->first);
  }
}

}  // namespace

std::string widen_aarch64_distances(std::string_view text) {
  Lines lines;
  for (std::size_t end = 0; (end = text.find('\n')) != text.npos; text.remove_prefix(end + 1)) {
    lines.emplace_back(text.substr(0, end));
  }
  const std::vector<std::string*> code = code_of(lines);
  widen_tables(code);
  widen_branches(code);
  std::string result;
  for (const std::string& line : lines) result.append(line).push_back('\n');
  return result.append(text);
}

}  // namespace edgedsm::toolchain
