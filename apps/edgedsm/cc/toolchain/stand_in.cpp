#include "cc/toolchain/stand_in.hpp"

#include <fmt/core.h>

#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <optional>

#include "cc/expander.hpp"
#include "system.hpp"

namespace edgedsm::toolchain {
namespace {

namespace fs = std::filesystem;

fs::path own_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

/// A response file has GCC's quoting: blanks part words, except in quotes or after a backslash.
void add_word(Words& words, const std::string& word, int depth = 0) {
  constexpr int deepest = 16;
  if (!word.starts_with('@') || depth == deepest || ::access(word.c_str() + 1, R_OK) != 0) {
    return words.push_back(word);
  }
  std::optional<std::string> next;
  char quote = '\0';
  bool escaped = false;
  for (const char letter : command::read_file(word.substr(1)) + '\n') {
    if (!escaped && quote == '\0' && std::isspace(static_cast<unsigned char>(letter)) != 0) {
      if (next) add_word(words, *next, depth + 1);
      next.reset();
      continue;
    }
    if (!next) next.emplace();
    if (std::exchange(escaped, false)) {
      *next += letter;
      continue;
    }
    if (letter == '\\') {
      escaped = true;
    } else if (letter == quote) {
      quote = '\0';
    } else if (quote == '\0' && (letter == '"' || letter == '\'')) {
      quote = letter;
    } else {
      *next += letter;
    }
  }
}

}  // namespace

std::string output_of(command::Tool tool) {
  const ScratchFile output;
  tool.output = output.path();
  if (const int status = tool.run(); status != 0) {
    throw std::runtime_error(fmt::format("'{}' has failed with status {}", tool.words[0], status));
  }
  return command::read_file(output.path());
}

command::Tool real_tool(const std::string& name) {
  const char* compiler = std::getenv("COLLECT_GCC");
  if (compiler == nullptr) {
    throw std::invalid_argument(fmt::format("this '{}' is only for GCC to run", name));
  }
  // COMPILER_PATH would lead back here.
  const std::string path =
      output_of({.words = {"env", "-u", "COMPILER_PATH", compiler, "-print-prog-name=" + name},
                 .advice = "install coreutils"});
  return {.words = {path.substr(0, path.find('\n'))}, .advice = "install GCC and binutils"};
}

std::string own_library(std::string_view name) {
  const fs::path path = own_folder().parent_path().parent_path() / name;
  if (!fs::exists(path)) {
    throw std::runtime_error(
        fmt::format("'{}' is missing: build or install EdgeDSM again", path.string()));
  }
  return path;
}

ScratchFile::ScratchFile() : path_(fs::temp_directory_path() / "edgedsm-cc-XXXXXX") {
  ::close(command::checked(::mkstemp(path_.data()), "cannot make a temporary file"));
}

ScratchFile::~ScratchFile() { ::unlink(path_.c_str()); }

int run_main(int argc, char** argv, int (*body)(const Words&)) {
  try {
    Words words;
    for (int at = 1; at < argc; ++at) add_word(words, argv[at]);
    return body(words);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "edgedsm: %s\n", error.what());
    return command::status::failure;
  }
}

}  // namespace edgedsm::toolchain
