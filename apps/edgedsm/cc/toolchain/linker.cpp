// Stands in for GCC's `collect2`: links our libraries in place of libgomp and libatomic.
#include <algorithm>
#include <filesystem>

#include "cc/toolchain/stand_in.hpp"

namespace edgedsm::toolchain {
namespace {

bool has(const Words& words, std::string_view word) { return std::ranges::count(words, word) != 0; }

/// CMake's FindOpenMP names libgomp by its path.
bool is_replaced(std::string_view word) {
  const std::string_view file = word.substr(word.find_last_of("/:") + 1);
  return std::ranges::any_of(Words{"gomp", "atomic"}, [&](const std::string& name) {
    return word == "-l" + name || file == "lib" + name + ".a" ||
           file.starts_with("lib" + name + ".so");
  });
}

/// These stand in for functions of the C library, so they go before it.
Words our_libraries() {
  const std::string runtime = own_library("libedgedsm.so");
  return {"--push-state", "--no-as-needed", own_library("libedgedsm-distribute.so"),     runtime,
          "--pop-state",  "-rpath",         std::filesystem::path(runtime).parent_path()};
}

int link(Words words) {
  command::Tool linker = real_tool("collect2");
  const auto add = [&](const Words& more) {
    linker.words.insert(linker.words.end(), more.begin(), more.end());
  };
  std::erase_if(words, is_replaced);
  if (!has(words, "-r")) add(our_libraries());
  add(words);
  return linker.run();
}

}  // namespace
}  // namespace edgedsm::toolchain

int main(int argc, char** argv) {
  return edgedsm::toolchain::run_main(argc, argv, edgedsm::toolchain::link);
}
