// A child that the program forks is no part of the job. It has no shared memory, and it must not
// use the connections that it inherits, either to resolve a fault or to announce its exit.
#include <pthread.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "linux/memory/address_space.hpp"
#include "linux/process.hpp"
#include "linux/signals/masks.hpp"

namespace edgedsm {
namespace {

/// Set in a child only.
const AddressSpace* parents_memory = nullptr;

void explain_fault(int signal, siginfo_t* info, void* /*context*/) {
  constexpr std::string_view line =
      "edgedsm: a forked child has touched a static or the shared heap, which it does not "
      "inherit\n";
  if (parents_memory->page_of(info->si_addr)) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
  }
  raise(signal);
}

void leave_job() {
  if (process.runtime == nullptr) return;
  parents_memory = std::exchange(process.memory, nullptr);
  process.runtime = nullptr;
  process.job = nullptr;
  process.on_program_thread = nullptr;
  process.extension = nullptr;
  struct sigaction action{};
  for (const int signal : {SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGQUIT, nudge_signal}) {
    sigaction(signal, &action, nullptr);
  }
  action.sa_sigaction = explain_fault;
  action.sa_flags = static_cast<int>(SA_SIGINFO | SA_RESETHAND);
  sigaction(SIGSEGV, &action, nullptr);
  // Ahead of the inherited exit handlers, which belong to the job and use its statics.
  on_exit(
      [](int status, void*) {
        fcloseall();
        _exit(status);
      },
      nullptr);
}

[[gnu::constructor]] void watch_forks() { pthread_atfork(nullptr, nullptr, leave_job); }

}  // namespace
}  // namespace edgedsm
