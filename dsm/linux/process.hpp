// The runtime's one global: how signal handlers and the C interface find it.
#pragma once

#include <atomic>

#include "linux/extension.hpp"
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
  /// A forked child keeps this, for the handlers that it has inherited.
  Signals* signals = nullptr;
  /// Null unless the program was built with `--distribute`.
  Extension* extension = nullptr;
  /// How the nodes' processors differ, in words. Null if they do not.
  const char* unlike_processors = nullptr;
  /// Called before the node dies. Safe in a signal handler.
  void (*last_words)() = nullptr;
  /// Called when a worker's own code makes a thread.
  void (*on_program_thread)() = nullptr;
  int (*main)(int, char**, char**) = nullptr;
  /// How many bytes of shared memory the node could hold when it started.
  std::size_t memory_bound = SIZE_MAX;
  std::atomic<int> exiting_thread{0};
};

inline constinit Process process;

/// Calls the program's own code, from a thread that is not in it yet.
inline void enter_program(void (*body)(void*), void* argument, std::size_t stack_bytes = 0) {
  process.extension != nullptr ? process.extension->run_program(body, argument, stack_bytes)
                               : body(argument);
}

}  // namespace edgedsm
