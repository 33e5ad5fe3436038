#include "cc/cc.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "cc/command_line.hpp"
#include "cc/distribute.hpp"
#include "cc/expander.hpp"
#include "cc/one_machine.hpp"
#include "cc/tool.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

using Goal = CompilerLine::Goal;
using Words = std::vector<std::string>;

struct Language {
  std::string_view command;
  const char* variable;
  std::string_view compiler = command;
};

constexpr std::string_view usage = R"(Usage: edgedsm {0} [COMPILER ARGUMENTS...]

Runs `{2}` with the options and the library that a DSM program needs. Sources that end in
.c.in, .cc.in, .cpp.in or .cxx.in, and the .h.in files that they include, first go through the
PARMACS macros. In a makefile, use it for compiling and for linking.

  --distribute    run the OpenMP or POSIX threads of an unchanged program on all nodes
  --native        build for `edgedsm run --native`: threads on one machine, with no DSM
  --races         build a program that reports its data races under `edgedsm run`
  --print-macros  print the path of the PARMACS macro file, for a makefile that runs m4 itself

{1} names another compiler.
)";

/// A file of the build tree or the installation that this command is part of.
std::string own_file(std::string_view name) {
  std::string path(PATH_MAX, '\0');
  path.resize(checked(::readlink("/proc/self/exe", path.data(), path.size()),
                      "cannot find the command's own folder"));
  for (int level = 0; level < 2; ++level) path.resize(std::min(path.size(), path.rfind('/')));
  path += fmt::format("/{}", name);
  if (::access(path.c_str(), R_OK) != 0) {
    throw Error(status::failure,
                fmt::format("'{}' is missing: build or install EdgeDSM again", path));
  }
  return path;
}

std::string macro_file() { return own_file("share/edgedsm/parmacs.m4"); }

std::string_view without(std::string_view text, std::string_view end) {
  return text.ends_with(end) ? text.substr(0, text.size() - end.size()) : text;
}

bool is_source(std::string_view path) {
  return std::ranges::any_of(std::array{".c", ".cc", ".cpp", ".cxx"},
                             [&](const char* end) { return without(path, ".in").ends_with(end); });
}

bool is_macro_header(std::string_view path) {
  return path.ends_with(".h.in") || path.ends_with(".hpp.in");
}

/// The compiler sees only the expanded copy, so it cannot make this check itself.
void refuse_to_overwrite(const std::string& input, const std::string& output) {
  struct stat from{};
  struct stat to{};
  if (::stat(input.c_str(), &from) == 0 && ::stat(output.c_str(), &to) == 0 &&
      from.st_dev == to.st_dev && from.st_ino == to.st_ino) {
    throw std::invalid_argument(fmt::format("the output would overwrite the source '{}'", input));
  }
}

/// The user's words, with each `.in` file replaced by its expansion.
Words expand_sources(std::span<const std::string> words, const CompilerLine& line,
                     Expander& expander) {
  Words result;
  for (std::size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (!std::ranges::binary_search(line.inputs, at) ||
        !(is_source(word) || is_macro_header(word))) {
      result.push_back(word);
      continue;
    }
    refuse_to_overwrite(word, line.output);
    std::string prepared = expander.prepare(word);
    // Listing a header is allowed, but the compiler would take it as one to precompile.
    if (is_source(word) || line.goal <= Goal::preprocessed) result.push_back(std::move(prepared));
  }
  return result;
}

/// These go first: the runtime stands in for functions of the C library, so it must precede it.
Words leading_options(const CompilerLine& line, std::string_view runtime) {
  if (line.goal < Goal::library) return {};
  const std::string library = own_file(runtime);
  const std::string folder = library.substr(0, library.rfind('/'));
  return {"-Wl,--push-state,--no-as-needed",
          library,
          "-Wl,--pop-state",
          "-Xlinker",
          "-rpath",
          "-Xlinker",
          folder};
}

/// These go last, to win over the user's.
Words trailing_options(const CompilerLine& line) {
  // Without -fPIC, a library's variable such as stdout is copied among the shared statics.
  Words words{"-isystem", own_file("include"), "-fPIC"};
  // The table of library functions must be complete, and read-only, before statics are shared.
  if (line.goal >= Goal::library) words.emplace_back("-Wl,-z,relro,-z,now");
  // Equal addresses on every node, and names in backtraces.
  if (line.goal == Goal::program) words.insert(words.end(), {"-no-pie", "-rdynamic"});
  return words;
}

/// Where the compiler has written dependencies, other than to its standard output.
Words dependency_files(std::span<const std::string> words, const CompilerLine& line) {
  if (line.goal != Goal::dependencies && !line.also_dependencies) return {};
  if (!line.dependency_file.empty()) return {line.dependency_file};
  if (line.goal == Goal::dependencies) return {line.output};
  const auto renamed = [](std::string_view path) {
    const std::size_t dot = path.find_last_of("./");
    return fmt::format("{}.d", dot != path.npos && path[dot] == '.' ? path.substr(0, dot) : path);
  };
  if (!line.output.empty()) return {renamed(line.output)};
  Words files;
  for (const std::size_t at : line.inputs) {
    const std::string_view path = without(words[at], ".in");
    const std::string_view name = path.substr(path.rfind('/') + 1);
    if (is_source(name)) files.push_back((line.goal == Goal::object ? "" : "a-") + renamed(name));
  }
  return files;
}

Tool choose_compiler(const Language& language) {
  // Not $CC, which in a makefile names this very command.
  const char* chosen = std::getenv(language.variable);
  const std::string name(chosen != nullptr && *chosen != '\0' ? chosen : language.compiler);
  constexpr const char* mark = "EDGEDSM_INSIDE_CC";
  if (std::getenv(mark) != nullptr) {
    throw Error(status::failure, fmt::format("'{}' runs edgedsm again; set {} to a real compiler",
                                             name, language.variable));
  }
  checked(::setenv(mark, "1", 1), "cannot set a variable");
  return {.words = {name},
          .advice = fmt::format("install a compiler, or name one in {}", language.variable)};
}

/// Other compilers have their own assembler and OpenMP runtime, and so would pass ours by.
std::string_view maker_of(Tool compiler) {
  Expander scratch(macro_file(), {});
  compiler.words.emplace_back("--version");
  compiler.output = scratch.scratch_file();
  const int status = compiler.run();
  const std::string version = read_file(compiler.output);
  if (status == 0 && version.find("Free Software Foundation") != std::string::npos) return "GCC";
  return version.find("clang") != std::string::npos ? "Clang" : "another compiler";
}

/// Makefiles written for one machine ask for a static link, which no DSM program can have.
Words without_static_link(std::span<const std::string> words) {
  constexpr std::array flags{"-static", "--static", "-static-pie", "--static-pie"};
  Words kept;
  for (const std::string& word : words) {
    const bool for_the_linker = !kept.empty() && kept.back() == "-Xlinker";
    if (std::ranges::count(flags, word) != 0 && !for_the_linker) {
      fmt::print(stderr,
                 "edgedsm: warning: {} is ignored: the DSM is a shared library, to keep its own "
                 "data private\n",
                 word);
    } else {
      kept.push_back(word);
    }
  }
  return kept;
}

int compile(const Language& language, std::span<const std::string> arguments) {
  Words words = without_static_link(arguments);
  const bool distribute = std::erase(words, "--distribute") != 0;
  const std::optional<OneMachine> one_machine = OneMachine::take_from(words);
  if (std::ranges::count(words, "--print-macros") != 0) {
    fmt::print("{}\n", macro_file());
    return 0;
  }
  if (words.empty() || words[0] == "--help" || words[0] == "-h") {
    fmt::print(words.empty() ? stderr : stdout, usage, language.command, language.variable,
               language.compiler);
    return words.empty() ? status::usage : 0;
  }
  const CompilerLine line = CompilerLine::parse(words);
  Tool compiler = choose_compiler(language);
  const auto add = [&](std::span<const std::string> more) {
    compiler.words.insert(compiler.words.end(), more.begin(), more.end());
  };
  if (line.inputs.empty()) {  // such as --version
    add(words);
    return compiler.run();
  }

  const std::string_view maker = one_machine ? "" : maker_of(compiler);
  if (distribute && !one_machine && maker != "GCC") {
    throw std::invalid_argument(
        fmt::format("--distribute needs GCC, but '{}' is {}; name a GCC in {}", compiler.words[0],
                    maker, language.variable));
  }
  Expander expander(macro_file(), line.include_folders);
  const Words expanded = expand_sources(words, line, expander);
  add(leading_options(line, one_machine ? one_machine->library() : "lib/libedgedsm.so"));
  add(expander.search_options());
  add(expanded);
  add(trailing_options(line));
  if (one_machine) add(one_machine->options(line, distribute, own_file("lib")));
  if (distribute && !one_machine) add(distribute_options(line, own_file("lib/edgedsm/toolchain")));
  if (!distribute && maker == "GCC") add(flag_options(own_file("lib/edgedsm/toolchain")));
  if (!expander.expanded_any()) return compiler.run();

  if (line.goal == Goal::dependencies) compiler.output = expander.scratch_file();
  const int status = compiler.run();
  if (!compiler.output.empty()) {
    fmt::print("{}", expander.restore_names(read_file(compiler.output)));
  }
  for (const std::string& file : dependency_files(words, line)) {
    struct stat kind{};
    if (::stat(file.c_str(), &kind) != 0 || !S_ISREG(kind.st_mode)) continue;
    write_file(file, expander.restore_names(read_file(file)));
  }
  return status;
}

}  // namespace

int cc(std::span<const std::string> arguments) { return compile({"cc", "EDGEDSM_CC"}, arguments); }
int cxx(std::span<const std::string> arguments) {
  return compile({"c++", "EDGEDSM_CXX"}, arguments);
}
int fortran(std::span<const std::string> arguments) {
  return compile({"fortran", "EDGEDSM_FC", "gfortran"}, arguments);
}

}  // namespace edgedsm::command
