#include "cc/toolchain/exports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>

#include "cc/expander.hpp"
#include "cc/toolchain/dynamic_table.hpp"
#include "cc/toolchain/stand_in.hpp"

namespace edgedsm::toolchain {
namespace {

/// Without the options that hide symbols. The linker takes them after one dash or two.
Words without_hiding(const Words& words) {
  Words kept;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string_view word = std::string_view(words[at]).substr(words[at].starts_with("--"));
    const std::string_view option = word.substr(0, word.find('='));
    if (option == "-exclude-libs" || option == "-version-script") {
      if (option == word) ++at;  // its value is the next word
    } else if (option != "-no-export-dynamic") {
      kept.push_back(words[at]);
    }
  }
  return kept;
}

}  // namespace

void restore_exports(command::Tool linker, const std::string& program) {
  const Words kept = without_hiding(linker.words);
  if (kept == linker.words) return;

  std::set<std::string> names = DynamicTable::of(program).defined;
  std::istringstream ours(output_of({.words = {"nm", "--extern-only", "--defined-only",
                                               "--portability", own_library("libedgedsm-start.a")},
                                     .advice = "install binutils"}));
  // Each line starts with a symbol's name, or is the name of a member and a colon.
  for (std::string line; std::getline(ours, line);) {
    if (!line.empty() && !line.ends_with(':')) names.insert(line.substr(0, line.find(' ')));
  }
  std::string text = "{ global:\n";
  for (const std::string& name : names) text += fmt::format("\"{}\";\n", name);
  const ScratchFile script;
  command::write_file(script.path(), text + "local: *; };\n");

  linker.words = kept;
  linker.words.insert(linker.words.end(),
                      {"--export-dynamic", "--version-script=" + script.path(), "-o", program});
  output_of(linker);
}

}  // namespace edgedsm::toolchain
