#include "cc/tool.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "system.hpp"

namespace edgedsm::command {

int Tool::run() const {
  std::vector<char*> arguments;
  arguments.reserve(words.size() + 1);
  for (const std::string& word : words) arguments.push_back(const_cast<char*>(word.c_str()));
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (!output.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  }
  if (!errors.empty()) {
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, errors.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, S_IRUSR | S_IWUSR);
  }
  if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());
  pid_t child = 0;
  const int error =
      posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) {
    throw Error(error == ENOENT ? status::not_found : status::not_executable,
                fmt::format("cannot run '{}': {}; {}", words[0], std::strerror(error), advice));
  }

  const auto on_interrupt = std::signal(SIGINT, SIG_IGN);
  int ending = 0;
  checked(::waitpid(child, &ending, 0), "cannot wait for a tool");
  std::signal(SIGINT, on_interrupt);
  return WIFSIGNALED(ending) ? status::of_signal(WTERMSIG(ending)) : WEXITSTATUS(ending);
}

}  // namespace edgedsm::command
