#include "virtual_time/remembered_lab.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/utsname.h>
#include <sys/wait.h>

#include <csignal>
#include <filesystem>
#include <vector>

#include "calibrate/calibrate.hpp"
#include "launch/program.hpp"
#include "output_file.hpp"
#include "system.hpp"

namespace edgedsm::command {
namespace {

/// Empty if the user has no home.
std::filesystem::path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  if (cache != nullptr && cache[0] == '/') return std::filesystem::path(cache) / "edgedsm";
  const char* home = std::getenv("HOME");
  return home != nullptr ? std::filesystem::path(home) / ".cache/edgedsm" : "";
}

/// In a process of its own, since the lab moves its maker into other namespaces, and without this
/// run's variables.
std::string measure_lab() {
  std::vector<char*> variables;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("EDGEDSM_")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  std::string program = own_path();
  std::string command = "calibrate";
  const std::array<char*, 3> arguments{program.data(), command.data(), nullptr};

  const Descriptor output(checked(::memfd_create("lab", MFD_CLOEXEC), "cannot make a file"));
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  std::signal(SIGCHLD, SIG_DFL);
  pid_t child = 0;
  const int error =
      ::posix_spawn(&child, program.c_str(), &actions, nullptr, arguments.data(), variables.data());
  ::posix_spawn_file_actions_destroy(&actions);
  int ending = 0;
  if (error != 0 || ::waitpid(child, &ending, 0) != child || ending != 0) {
    throw std::runtime_error("the lab could not be measured; give --machine a file of costs");
  }
  std::string text(::lseek(output.get(), 0, SEEK_END), '\0');
  checked(::pread(output.get(), text.data(), text.size(), 0), "cannot read the lab's costs");
  return text;
}

}  // namespace

Machine remembered_lab() {
  const std::filesystem::path folder = cache_folder();
  std::error_code ignored;  // it shows when the file is written
  std::filesystem::create_directories(folder, ignored);
  // Two measurements at once would spoil each other.
  const Descriptor turn(::open(folder.c_str(), O_RDONLY | O_CLOEXEC));
  if (turn) ::flock(turn.get(), LOCK_EX);
  // Hosts may share a home folder, and another kernel has other costs. The 2 is the file's format.
  utsname system{};
  ::uname(&system);
  const std::string path =
      folder / fmt::format("lab-2-{}-{}.toml", system.nodename, system.release);
  if (turn && ::access(path.c_str(), F_OK) == 0) return read_machine(path);

  fmt::print(stderr, "edgedsm: measuring the lab's costs, since no --machine is given\n");
  const std::string text = measure_lab();
  try {
    if (text.find(measured_while_busy) != std::string::npos) {
      throw std::runtime_error("the machine was busy");
    }
    if (!turn) throw std::runtime_error(fmt::format("cannot open '{}'", folder.string()));
    OutputFile("the cache", path).write(text);
    fmt::print(stderr, "edgedsm: they are kept in {}\n", path);
  } catch (const std::exception& error) {
    fmt::print(stderr, "edgedsm: they will be measured again next time: {}\n", error.what());
  }
  return parse_machine(text, "the lab's costs");
}

}  // namespace edgedsm::command
