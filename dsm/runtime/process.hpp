// The runtime's one global: how signal handlers and the C interface find it.
#pragma once

#include <atomic>

#include "multiedge/job.hpp"

namespace edgedsm {

struct Runtime;

struct Process {
  /// Both are set before `main` and never freed, since workers may run until the process ends.
  multiedge::Job* job = nullptr;
  Runtime* runtime = nullptr;
  int (*main)(int, char**, char**) = nullptr;
  std::atomic<int> exiting_thread{0};
};

[[gnu::visibility("hidden")]] inline constinit Process process;

}  // namespace edgedsm
