#include "doctor/trial.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>

#include "cluster.hpp"
#include "hosts/line.hpp"
#include "launch/processes.hpp"
#include "launch/program.hpp"

namespace edgedsm::command {
namespace {

std::string read_to_end(const Descriptor& pipe) {
  std::string text;
  std::array<char, 1024> buffer{};
  for (ssize_t bytes = 0; (bytes = ::read(pipe.get(), buffer.data(), buffer.size())) > 0;) {
    text.append(buffer.data(), bytes);
  }
  return text;
}

/// The first line, without the name that a lone node gives itself.
std::string gist_of(std::string_view text) {
  constexpr std::string_view name = "edgedsm: node 0: ";
  if (text.starts_with(name)) text.remove_prefix(name.size());
  return std::string(text.substr(0, text.find('\n')));
}

}  // namespace

Trial attempt(const std::function<void()>& work) {
  Pipe pipe;
  const pid_t child = checked(::fork(), "cannot start a process");
  if (child == 0) {
    ::dup2(pipe.writer.get(), STDERR_FILENO);
    try {
      work();
    } catch (const std::exception& error) {
      fmt::print(stderr, "{}\n", error.what());
      ::_exit(status::failure);
    }
    ::_exit(0);
  }
  pipe.writer.close();
  const std::string said = gist_of(read_to_end(pipe.reader));
  int ending = 0;
  ::waitpid(child, &ending, 0);
  if (WIFSIGNALED(ending))
    return {false, "the attempt ends in " + describe_signal(WTERMSIG(ending))};
  if (ending == 0 || !said.empty()) return {ending == 0, said};
  return {false, fmt::format("the attempt ends with status {}", WEXITSTATUS(ending))};
}

Trial attempt_lone_job(const char* vm) {
  return attempt([vm] {
    // The doctor may itself be a task of a scheduler, and the NICs have checks of their own.
    for (const char* variable : {"PMIX_RANK", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", "EDGEDSM_NICS"}) {
      ::unsetenv(variable);
    }
    if (vm != nullptr) ::setenv("EDGEDSM_VM", vm, 1);
    become_trial_job();
  });
}

void become_trial_job() {
  std::string path = own_path();
  path.replace(path.rfind('/'), std::string::npos, "/../libexec/edgedsm/doctor/trial-job");
  Cluster().become_node(0, path, {path});
}

}  // namespace edgedsm::command
