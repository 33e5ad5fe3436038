// Sees to it that no process outlives its job.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <optional>
#include <set>
#include <string>

#include "system.hpp"

namespace edgedsm::command {

/// What the launcher needs to notice that its job must end.
struct Watch {
  /// A signalfd for ended children and for the signals that end a job or are the program's.
  Descriptor signals;
  /// Hangs up when the process that the user started has gone.
  Descriptor lifeline;
  /// The signal mask that the command was started with, which nodes get back.
  sigset_t inherited_mask;
};

struct Received {
  int signal;
  /// The launcher's parent has got it, and passed it on.
  bool by_parent;
  bool from_terminal;
};
/// The next signal other than SIGCHLD. It does not wait.
std::optional<Received> next_signal(const Watch& watch);

/// Splits the command in two, and returns in the child, which is the launcher. The parent passes
/// signals on and exits as the launcher does. Both adopt orphans, so if either is killed, the
/// other ends every process of the job.
Watch fork_launcher();

/// Kills and reaps this process's descendants, except the children in `spared`.
void end_descendants(const std::set<pid_t>& spared = {});

/// As in `SIGSEGV (Segmentation fault)`.
std::string describe_signal(int signal);

}  // namespace edgedsm::command
