#include "link/spawn.hpp"

#include <dlfcn.h>
#include <spawn.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <climits>
#include <cstdlib>

#include "link/system.hpp"

namespace multiedge {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers(texts.size() + 1);
  std::ranges::transform(texts, pointers.begin(), [](std::string& text) { return text.data(); });
  return pointers;
}

}  // namespace

std::string installed_prefix() {
  Dl_info library{};
  std::array<char, PATH_MAX> resolved{};
  if (dladdr(reinterpret_cast<void*>(&pointers_to), &library) != 0) {
    checked(realpath(library.dli_fname, resolved.data()) != nullptr ? 0 : -1,
            "cannot find the transport's library");
  }
  std::string path = resolved.data();
  for (int level = 0; level < 2; ++level) path.resize(std::min(path.size(), path.rfind('/')));
  return path;
}

int spawn(std::vector<std::string> words, std::vector<std::string> environment, int input,
          pid_t& child) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  const int error = posix_spawn(&child, words.front().c_str(), &actions, nullptr,
                                pointers_to(words).data(), pointers_to(environment).data());
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

int wait_for_end(pid_t child) {
  int ending = 0;
  while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
  }
  return ending;
}

}  // namespace multiedge
