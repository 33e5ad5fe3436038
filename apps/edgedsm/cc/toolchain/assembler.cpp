// Stands in for `as`: checks the rights of `volatile` accesses, and under `--distribute` also turns
// what is atomic into calls and moves thread-locals to shared memory. It is built once for each
// scope.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <list>

#include "cc/expander.hpp"
#include "cc/toolchain/assembly.hpp"
#include "cc/toolchain/stand_in.hpp"

namespace edgedsm::toolchain {
namespace {

#ifdef __aarch64__
constexpr auto own_dialect = aarch64_dialect;
#else
constexpr auto own_dialect = x86_dialect;
#endif

bool takes_value(std::string_view word) {
  constexpr std::array options{"-o", "-I", "--defsym", "--MD", "--debug-prefix-map"};
  return std::ranges::count(options, word) != 0;
}

int assemble(const Words& words) {
  command::Tool assembler = real_tool("as");
  std::list<ScratchFile> files;
  const auto add_source = [&](const std::string& name) {
    const std::string source = command::read_file(name == "-" ? "/dev/stdin" : name);
    // So that messages name the file as it was given.
    const std::string origin = name.find_first_of("\"\\\n") == name.npos ? name : "-";
    command::write_file(files.emplace_back().path(),
                        fmt::format("# 1 \"{}\"\n{}", origin,
                                    rewrite(source, *own_dialect(source), Scope::EDGEDSM_SCOPE)));
    assembler.words.push_back(files.back().path());
  };
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word == "-" || !word.starts_with('-')) {
      add_source(word);
      continue;
    }
    assembler.words.push_back(word);
    if (word == "--version" || word == "--help" || word == "--target-help") return assembler.run();
    if (takes_value(word) && at + 1 < words.size()) assembler.words.push_back(words[++at]);
  }
  if (files.empty()) add_source("-");  // as with -pipe
  return assembler.run();
}

}  // namespace
}  // namespace edgedsm::toolchain

int main(int argc, char** argv) {
  return edgedsm::toolchain::run_main(argc, argv, edgedsm::toolchain::assemble);
}
