// The runtime's one global: how signal handlers and the C interface find it.
#pragma once

#include <atomic>

#include "multiedge/job.hpp"

namespace edgedsm {

class AddressSpace;
class Signals;
struct Runtime;

struct Process {
  /// These are set before `main` and never freed, since workers may run until the process ends. In
  /// a forked child they are null again.
  multiedge::Job* job = nullptr;
  Runtime* runtime = nullptr;
  const AddressSpace* memory = nullptr;
  Signals* signals = nullptr;
  /// Called before the node dies. Safe in a signal handler.
  void (*last_words)() = nullptr;
  int (*main)(int, char**, char**) = nullptr;
  std::atomic<int> exiting_thread{0};
};

[[gnu::visibility("hidden")]] inline constinit Process process;

}  // namespace edgedsm
