#include "cc/one_machine.hpp"

namespace edgedsm::command {

std::optional<OneMachine> OneMachine::take_from(std::vector<std::string>& words) {
  const bool native = std::erase(words, "--native") != 0;
  const bool races = std::erase(words, "--races") != 0;
  return native || races ? std::optional(OneMachine{races}) : std::nullopt;
}

std::string_view OneMachine::library() const {
  return races ? "lib/libedgedsm-races.so" : "lib/libedgedsm-native.so";
}

std::vector<std::string> OneMachine::options(const CompilerLine& line, bool distribute,
                                             const std::string& libraries) const {
  std::vector<std::string> words{"-DEDGEDSM_NATIVE"};
  if (races) words.insert(words.end(), {"-fsanitize=thread", "-g"});
  if (line.goal != CompilerLine::Goal::program) return words;
  // The runtime looks for this symbol, and then gives an OpenMP team the job's slots.
  if (distribute) words.emplace_back("-Wl,--defsym=edgedsm_distributed=main");
  if (races) {
    words.insert(words.end(), {"-Wl,--whole-archive", "-Xlinker",
                               libraries + "/libedgedsm-race-hooks.a", "-Wl,--no-whole-archive"});
  }
  return words;
}

}  // namespace edgedsm::command
