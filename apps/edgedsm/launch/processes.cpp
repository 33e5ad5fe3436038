#include "launch/processes.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <array>
#include <cstdlib>
#include <cstring>
#include <memory>

namespace edgedsm::command {
namespace {

pid_t parent_of(pid_t process) {
  const Descriptor file(
      ::open(fmt::format("/proc/{}/stat", process).c_str(), O_RDONLY | O_CLOEXEC));
  std::array<char, 256> line{};
  if (!file || ::read(file.get(), line.data(), line.size() - 1) <= 0) return 0;
  // "PID (NAME) STATE PARENT ...", where NAME may hold anything.
  const char* name_end = std::strrchr(line.data(), ')');
  if (name_end == nullptr) return 0;
  return static_cast<pid_t>(std::strtol(name_end + std::strlen(") S"), nullptr, 10));
}

std::set<pid_t> children() {
  std::set<pid_t> found;
  siginfo_t unused{};
  if (::waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) != 0) return found;
  const std::unique_ptr<DIR, int (*)(DIR*)> processes(::opendir("/proc"), ::closedir);
  if (!processes) return found;
  while (const dirent* entry = ::readdir(processes.get())) {
    const auto process = static_cast<pid_t>(std::strtol(entry->d_name, nullptr, 10));
    if (process > 0 && parent_of(process) == ::getpid()) found.insert(process);
  }
  return found;
}

void adopt_orphans() { checked(::prctl(PR_SET_CHILD_SUBREAPER, 1UL), "cannot adopt orphans"); }

/// Carries the number of a signal that the parent has got. The signal itself could merge with one
/// that the launcher has got directly.
int passed_on_signal() { return SIGRTMIN; }

sigset_t watched_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, passed_on_signal()})
    sigaddset(&signals, signal);
  for (const int signal : {SIGHUP, SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU}) {
    struct sigaction inherited{};
    ::sigaction(signal, nullptr, &inherited);
    if (inherited.sa_handler != SIG_IGN) sigaddset(&signals, signal);  // not under nohup
  }
  return signals;
}

bool is_from_keyboard(int signal, int code) {
  return code == SI_KERNEL && (signal == SIGINT || signal == SIGQUIT);
}

/// A shell leaves its loop on Ctrl-C only if the command died of the signal.
void die_of_interrupt() {
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  std::signal(SIGINT, SIG_DFL);
  ::sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
  std::raise(SIGINT);
}

[[noreturn]] void guard(pid_t launcher, const sigset_t& signals, const std::set<pid_t>& others) {
  bool interrupted_at_terminal = false;
  int ending = 0;
  while (::waitpid(launcher, &ending, WNOHANG) != launcher) {
    siginfo_t signal{};
    if (::sigwaitinfo(&signals, &signal) < 0 || signal.si_signo == SIGCHLD) continue;
    // A terminal's keys signal the whole process group, the launcher included.
    const bool from_keyboard = is_from_keyboard(signal.si_signo, signal.si_code);
    if (!from_keyboard) ::sigqueue(launcher, passed_on_signal(), {.sival_int = signal.si_signo});
    interrupted_at_terminal |= from_keyboard && signal.si_signo == SIGINT;
  }
  if (WIFSIGNALED(ending)) {
    end_descendants(others);
    throw Error(status::of_signal(WTERMSIG(ending)),
                "the launcher was killed by " + describe_signal(WTERMSIG(ending)));
  }
  if (interrupted_at_terminal && WEXITSTATUS(ending) == status::of_signal(SIGINT))
    die_of_interrupt();
  ::_exit(WEXITSTATUS(ending));
}

}  // namespace

Watch fork_launcher() {
  Watch watch{};
  const sigset_t signals = watched_signals();
  sigset_t blocked = signals;
  sigaddset(&blocked, SIGPIPE);  // A closed stderr must not stop the clearing up.
  ::sigprocmask(SIG_BLOCK, &blocked, &watch.inherited_mask);
  std::signal(SIGCHLD, SIG_DFL);

  std::array<int, 2> ends{};
  checked(::pipe2(ends.data(), O_CLOEXEC), "cannot make a pipe");
  watch.lifeline = Descriptor(ends[0]);
  const Descriptor held_by_parent(ends[1]);
  // A shell may have left children to this process, as with `edgedsm run ... > >(tee log)`.
  const std::set<pid_t> others = children();
  adopt_orphans();
  if (const pid_t launcher = checked(::fork(), "cannot start the launcher"); launcher != 0) {
    guard(launcher, signals, others);
  }
  adopt_orphans();
  // A signal by name must not reach both processes, or it would pass for one to the whole job.
  ::prctl(PR_SET_NAME, "edsm-launcher");
  watch.signals = Descriptor(
      checked(::signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK), "cannot watch signals"));
  return watch;
}

std::optional<Received> next_signal(const Watch& watch) {
  for (signalfd_siginfo info{}; ::read(watch.signals.get(), &info, sizeof info) > 0;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    if (signal == SIGCHLD) continue;
    if (signal == passed_on_signal() && info.ssi_code == SI_QUEUE)
      return Received{info.ssi_int, true, false};
    return Received{signal, false, is_from_keyboard(signal, info.ssi_code)};
  }
  return std::nullopt;
}

void end_descendants(const std::set<pid_t>& spared) {
  // A child's own children become ours as it dies, so each round takes a generation.
  for (bool again = true; again;) {
    std::set<pid_t> killed;
    for (const pid_t child : children()) {
      if (!spared.contains(child) && ::kill(child, SIGKILL) == 0) killed.insert(child);
    }
    for (const pid_t child : killed) ::waitpid(child, nullptr, 0);
    again = !killed.empty();
  }
}

std::string describe_signal(int signal) {
  const char* name = ::sigabbrev_np(signal);
  if (name == nullptr) return fmt::format("signal {}", signal);
  return fmt::format("SIG{} ({})", name, ::strsignal(signal));
}

}  // namespace edgedsm::command
