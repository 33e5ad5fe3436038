// A call that cannot work across nodes may lie on a path that is never taken, so it is only a
// warning here. The job ends if a thread reaches it.
#include <cxxabi.h>
#include <fmt/core.h>

#include <cstdlib>
#include <map>
#include <memory>
#include <set>

#include "cc/toolchain/disassembly.hpp"
#include "cc/toolchain/dynamic_table.hpp"
#include "cc/toolchain/refusals.hpp"
#include "verdict.hpp"

namespace edgedsm::toolchain {
namespace {

/// As the disassembler prints it.
std::string demangled(const std::string& name) {
  if (!name.starts_with("_Z")) return name;
  const std::unique_ptr<char, void (*)(void*)> text(
      abi::__cxa_demangle(name.c_str(), nullptr, nullptr, nullptr), std::free);
  return text != nullptr ? text.get() : name;
}

struct Unusable {
  Verdict verdict;
  /// As in "main.o: 'start_child'".
  std::set<std::string> users;
};

/// The disassembler names the target of a call as in "<vfork@plt>", and the address of a function
/// as in "<vfork@GLIBC_2.2.5>".
void find_users(const std::string& program, const std::string& map,
                std::map<std::string, Unusable>& symbols) {
  for_each_instruction(program, [&](const Instruction& instruction) {
    const std::size_t begin = instruction.text.find('<') + 1;
    const std::size_t end = instruction.text.find('@', begin);
    if (begin == 0 || end == std::string::npos) return;
    const auto symbol = symbols.find(std::string(instruction.text.substr(begin, end - begin)));
    if (symbol == symbols.end() || instruction.function.starts_with(".plt") ||
        instruction.function.find("@plt") != std::string::npos)
      return;
    symbol->second.users.insert(
        fmt::format("{}: '{}'", object_at(instruction.address, map), instruction.function));
  });
}

}  // namespace

Words import_warnings(const std::string& program, const LinkMap& map, const std::string& mapped) {
  std::map<std::string, Unusable> symbols;
  // What our libraries define has no version, and so no origin.
  for (const auto& [name, origin] : DynamicTable::of(program).origins) {
    const Verdict verdict = verdict_on({name, origin.library, origin.version});
    if (verdict.works != Verdict::Works::everywhere) symbols[demangled(name)] = {verdict};
  }
  if (symbols.empty()) return {};
  find_users(mapped, map(), symbols);
  Words warnings;
  for (auto& [name, symbol] : symbols) {
    if (symbol.users.empty()) symbol.users.insert("the program");  // as in a table of functions
    for (const std::string& user : symbol.users) {
      warnings.push_back(fmt::format(
          "warning: {} uses '{}', which ends {} if it is reached: {}", user, name,
          symbol.verdict.works == Verdict::Works::nowhere ? "the job" : "a job of several nodes",
          symbol.verdict.reason));
    }
  }
  return warnings;
}

}  // namespace edgedsm::toolchain
