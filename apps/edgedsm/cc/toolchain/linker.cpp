// Stands in for GCC's `collect2`: links our libraries in place of libgomp and libatomic, and
// refuses a program that would go wrong on several nodes.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <optional>
#include <set>
#include <utility>

#include "cc/expander.hpp"
#include "cc/toolchain/dynamic_table.hpp"
#include "cc/toolchain/exports.hpp"
#include "cc/toolchain/refusals.hpp"
#include "system.hpp"

namespace edgedsm::toolchain {
namespace {

bool has(const Words& words, std::string_view word) { return std::ranges::count(words, word) != 0; }

void append(Words& words, const Words& more) {
  words.insert(words.end(), more.begin(), more.end());
}

/// Whether the word names one of these libraries: by `-l`, or by its path, as CMake does.
bool names_one_of(std::string_view word, const Words& libraries) {
  const std::string_view file = word.substr(word.find_last_of("/:") + 1);
  return std::ranges::any_of(libraries, [&](const std::string& name) {
    return word == "-l" + name || file == "lib" + name + ".a" ||
           file.starts_with("lib" + name + ".so");
  });
}

/// The user's words, with `ours` among them and the libraries that those replace left out.
///
/// Ours come after the user's archives, whose own `error` or `getopt` would otherwise be passed
/// over, and before the system's libraries, for whose functions they stand in.
Words with_libraries(const Words& words, const Words& ours) {
  const Words allocators{"jemalloc", "jemalloc_pic",     "mimalloc",        "mimalloc-secure",
                         "tcmalloc", "tcmalloc_minimal", "tbbmalloc_proxy", "hoard"};
  // The C library's parts, and other OpenMP runtimes, which also define GCC's entries.
  const Words behind_ours{"c", "m", "pthread", "dl", "rt", "util", "edgedsm", "omp", "iomp5"};
  Words adapted;
  Words later = ours;
  bool is_static = false;
  for (const std::string& word : words) {
    if (word == "-Bstatic" || word == "-Bdynamic") is_static = word == "-Bstatic";
    // The compiler's own additions to the line begin with this one.
    if (names_one_of(word, {"gcc", "gcc_s"})) append(adapted, std::exchange(later, {}));
    Words& place = is_static || later.empty() ? adapted : later;
    if (names_one_of(word, allocators)) {
      fmt::print(stderr, "edgedsm: warning: {} is left out: malloc and new use the shared heap\n",
                 word);
    } else if (names_one_of(word, {"gfortran", "stdc++"})) {
      // We stand in for some of their functions and then call them, which --as-needed cannot see.
      append(place, {"--push-state", "--no-as-needed", word, "--pop-state"});
    } else if (!names_one_of(word, {"gomp", "atomic", "atomic_asneeded"})) {
      (names_one_of(word, behind_ours) ? place : adapted).push_back(word);
    }
  }
  append(adapted, later);
  return adapted;
}

Words our_libraries(bool for_library) {
  const std::string runtime = own_library("libedgedsm.so");
  Words words{"--push-state", "--no-as-needed", "-Bdynamic", "--whole-archive"};
  if (!for_library) words.push_back(own_library("libedgedsm-start.a"));
  append(words, {own_library("libedgedsm-distribute.so"), runtime, "--pop-state", "-rpath",
                 std::filesystem::path(runtime).parent_path()});
  return words;
}

std::string output_file(const Words& words) {
  const auto last = std::find(words.rbegin(), words.rend(), "-o");
  return last == words.rend() || last == words.rbegin() ? "a.out" : *last.base();
}

/// The linker has named what is missing, but cannot say why.
void explain(const std::string& complaints) {
  constexpr std::string_view lead = "undefined reference to ";
  std::set<std::string> names;
  for (std::size_t at = 0; (at = complaints.find(lead, at)) != std::string::npos;) {
    at += lead.size() + 1;
    names.insert(complaints.substr(at, complaints.find('\'', at) - at));
  }
  for (const std::string& name : names) {
    if (!is_openmp_entry(name)) continue;
    fmt::print(
        stderr,
        "edgedsm: --distribute does not carry '{}': it has GCC's entries for OpenMP on the host\n",
        name);
  }
}

/// Links again into `program`, with symbols, and with the linker whose map we can read.
std::string map_of(command::Tool linker, const std::string& program) {
  const ScratchFile map;
  std::erase_if(linker.words, [](const std::string& word) {
    return word.starts_with("-fuse-ld=") || word == "-s" || word == "--strip-all";
  });
  append(linker.words, {"-o", program, "-Map=" + map.path()});
  output_of(linker);
  return command::read_file(map.path());
}

/// Takes the program out of `make`'s sight until it has passed the checks, so that none is left
/// however this process ends.
class Unchecked {
 public:
  explicit Unchecked(const std::string& program)
      : program_(program), path_(fmt::format("{}.unchecked-{}", program, ::getpid())) {
    std::filesystem::rename(program_, path_);
  }
  ~Unchecked() { ::unlink(path_.c_str()); }
  Unchecked(const Unchecked&) = delete;
  Unchecked& operator=(const Unchecked&) = delete;

  const std::string& path() const { return path_; }
  void accept() const { std::filesystem::rename(path_, program_); }

 private:
  std::string program_;
  std::string path_;
};

int check(const command::Tool& linker, const std::string& program) {
  const ScratchFile relinked;
  std::optional<std::string> text;
  const LinkMap map = [&]() -> const std::string& {
    if (!text) text = map_of(linker, relinked.path());
    return *text;
  };
  Words refusals;
  try {
    for (const std::string& warning : import_warnings(program, map, relinked.path()))
      fmt::print(stderr, "edgedsm: {}\n", warning);
    refusals = refused_imports(program, map);
    if (DynamicTable::of(program).defined.contains("malloc")) {
      refusals.emplace_back(
          "the program defines its own malloc, where --distribute needs the shared heap: leave "
          "that allocator out of the link");
    }
    if (const Words found = refused_instructions(program, map); !found.empty()) {
      // The map's addresses are those of the second link.
      const Words named = refused_instructions(relinked.path(), map);
      append(refusals, named.empty() ? found : named);
    }
  } catch (const std::exception& error) {
    refusals.emplace_back(error.what());
  }
  if (refusals.empty()) return 0;
  for (const std::string& refusal : refusals) fmt::print(stderr, "edgedsm: {}\n", refusal);
  return command::status::failure;
}

int link(const Words& words) {
  command::Tool linker = real_tool("collect2");
  const bool whole_program = !has(words, "-r") && !has(words, "--version") && !has(words, "--help");
  append(linker.words,
         with_libraries(words, whole_program ? our_libraries(has(words, "-shared")) : Words()));

  const ScratchFile errors;
  linker.errors = errors.path();
  const int status = linker.run();
  const std::string program = output_file(words);
  std::optional<Unchecked> unchecked;
  if (status == 0 && whole_program && std::filesystem::is_regular_file(program)) {
    unchecked.emplace(program);
  }
  const std::string complaints = command::read_file(errors.path());
  fmt::print(stderr, "{}", complaints);
  if (status != 0) explain(complaints);
  if (!unchecked) return status;

  if (!has(words, "-shared")) restore_exports(linker, unchecked->path());
  const int verdict = check(linker, unchecked->path());
  if (verdict == 0) unchecked->accept();
  return verdict;
}

}  // namespace
}  // namespace edgedsm::toolchain

int main(int argc, char** argv) {
  // A message that nobody reads then throws, which removes the temporary files.
  std::signal(SIGPIPE, SIG_IGN);
  return edgedsm::toolchain::run_main(argc, argv, edgedsm::toolchain::link);
}
