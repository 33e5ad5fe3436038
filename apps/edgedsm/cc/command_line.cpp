#include "cc/command_line.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>
#include <string_view>

namespace edgedsm::command {
namespace {

using Goal = CompilerLine::Goal;

/// Options whose value may be the next word, other than those that `parse` records.
bool takes_value(std::string_view word) {
  constexpr std::string_view options =
      " -A -B -D -J -L -MQ -MT -T -U -Xassembler -Xclang -Xlinker -Xpreprocessor -aux-info "
      "-dumpbase"
      " -dumpdir -e -idirafter -imacros -include -iprefix -isysroot -isystem -iwithprefix -l -mllvm"
      " -target -u -x -z --param --sysroot ";
  return options.find(fmt::format(" {} ", word)) != std::string_view::npos;
}

Goal goal_of(std::string_view word) {
  if (word == "-M" || word == "-MM") return Goal::dependencies;
  if (word == "-E") return Goal::preprocessed;
  if (word == "-c" || word == "-S" || word == "-fsyntax-only" || word == "-r") return Goal::object;
  return word == "-shared" ? Goal::library : Goal::program;
}

bool is_heap_sanitizer(std::string_view word) {
  const auto names = [&](const char* name) { return word.find(name) != std::string_view::npos; };
  return word.starts_with("-fsanitize=") && (names("address") || names("leak") || names("thread"));
}

}  // namespace

CompilerLine CompilerLine::parse(std::span<const std::string> words) {
  CompilerLine line;
  std::vector<std::string> plain_folders;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    const auto value = [&](std::string_view option) {
      if (word != option) return word.substr(option.size());
      if (++at == words.size()) throw std::invalid_argument(word + " needs a value");
      return words[at];
    };
    if (word == "-" || !word.starts_with('-')) {
      line.inputs.push_back(at);
    } else if (word.starts_with("-o")) {
      line.output = value("-o");
    } else if (word.starts_with("-I")) {
      plain_folders.push_back(value("-I"));
    } else if (word.starts_with("-iquote")) {
      line.include_folders.push_back(value("-iquote"));
    } else if (word.starts_with("-MF")) {
      line.dependency_file = value("-MF");
    } else if (word == "-MD" || word == "-MMD") {
      line.also_dependencies = true;
    } else if (word == "-fPIC" || word == "-fpic") {
      line.position_independent = true;
    } else if (is_heap_sanitizer(word)) {
      line.heap_sanitizer = word;
    } else if (takes_value(word)) {
      value(word);
    } else {
      line.goal = std::min(line.goal, goal_of(word));
    }
  }
  line.include_folders.insert(line.include_folders.end(), plain_folders.begin(),
                              plain_folders.end());
  return line;
}

}  // namespace edgedsm::command
