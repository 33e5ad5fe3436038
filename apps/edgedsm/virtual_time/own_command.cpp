#include "virtual_time/own_command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "launch/program.hpp"
#include "system.hpp"

namespace edgedsm::command {

std::optional<std::string> run_own_command(std::vector<std::string> arguments) {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("EDGEDSM_")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  std::string program = own_path();
  std::vector<char*> words{program.data()};
  for (std::string& argument : arguments) words.push_back(argument.data());
  words.push_back(nullptr);

  const Descriptor output(checked(::memfd_create("output", MFD_CLOEXEC), "cannot make a file"));
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  std::signal(SIGCHLD, SIG_DFL);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, program.c_str(), &actions, nullptr, words.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&actions);
  int ending = 0;
  if (error != 0 || ::waitpid(child, &ending, 0) != child || ending != 0) return std::nullopt;
  std::string text(::lseek(output.get(), 0, SEEK_END), '\0');
  checked(::pread(output.get(), text.data(), text.size(), 0), "cannot read a measurement's output");
  return text;
}

}  // namespace edgedsm::command
