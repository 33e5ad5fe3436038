#include "linux/signals/handler_relay.hpp"

#include <fcntl.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <thread>

#include "base/failure.hpp"
#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/signals.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

/// The kernel passes all three arguments to every handler, and so does this file.
using Handler = void (*)(int, siginfo_t*, void*);

struct Delivery {
  Handler handler;
  siginfo_t info;
};

struct Relay {
  bool begun = false;
  std::array<std::atomic<Handler>, NSIG> handlers{};
  std::array<std::atomic<bool>, NSIG> wants_info{};
  std::once_flag started;
  /// Its ends for reading and for writing.
  std::array<int, 2> pipe{};
  std::atomic<pid_t> thread{0};
  std::atomic<std::uint64_t> passed_on{0};
  std::atomic<std::uint64_t> handled{0};
  /// Of each signal: passed on, and not yet handled to the end.
  std::array<std::atomic<int>, NSIG> unfinished{};
};
constinit Relay relay;

void finish(int signal) {
  --relay.unfinished[signal];
  ++relay.handled;
}

/// Only the program's own code waits for the relay, and never on the relay's thread.
void await_relay_while(auto busy) {
  while (busy() && Running::now() == Running::program && process.runtime != nullptr &&
         gettid() != relay.thread) {
    usleep(20);
  }
}

void on_signal(int signal, siginfo_t* info, void* context) {
  const Handler handler = relay.handlers[signal];
  const bool in_program =
      Running::now() == Running::program && !multiedge::virtual_time::is_inside();
  const int saved_errno = errno;
  if (in_program || process.runtime == nullptr) {
    // A thread's handler never begins before its last run has ended, so neither may this one.
    await_relay_while([signal] { return relay.unfinished[signal] != 0; });
    errno = saved_errno;
    return handler(signal, info, context);
  }
  // With hundreds waiting it is dropped, as the kernel drops a signal that is pending already.
  const Delivery delivery{handler, *info};
  ++relay.unfinished[signal];
  ++relay.passed_on;
  if (write(relay.pipe[1], &delivery, sizeof delivery) < 0) finish(signal);
  errno = saved_errno;
}

void run_handlers() {
  const SignalStack stack;
  relay.thread = gettid();
  for (Delivery delivery{};;) {
    if (read(relay.pipe[0], &delivery, sizeof delivery) != sizeof delivery) {
      fail("the program has closed the pipe that its signals go through");
    }
    ucontext_t context;
    getcontext(&context);
    std::pair<Delivery&, ucontext_t&> call(delivery, context);
    enter_program(
        [](void* given) {
          auto& [what, where] = *static_cast<decltype(call)*>(given);
          what.handler(what.info.si_signo, &what.info, &where);
        },
        &call);
    // A handler may have raised its signal again, to die of it.
    unblock_signal(delivery.info.si_signo);
    block_program_signals();
    finish(delivery.info.si_signo);
  }
}

void start() {
  if (pipe2(relay.pipe.data(), O_CLOEXEC) != 0 || fcntl(relay.pipe[1], F_SETFL, O_NONBLOCK) != 0) {
    fail_errno("a pipe for signals");
  }
  // It is born with signals blocked: in a handler that ran on it sooner, it would wait for itself.
  const sigset_t mask = block_program_signals();
  // It counts as a thread of the program's: a handler may end any wait, and write during a barrier.
  try {
    const Running running(Running::runtime);
    std::thread(run_handlers).detach();
  } catch (const std::system_error& error) {
    fail_with("cannot start a thread for signal handlers: {}", error.what());
  }
  EDGEDSM_NEXT(pthread_sigmask)(SIG_SETMASK, &mask, nullptr);
}

}  // namespace

void begin_relaying() { relay.begun = true; }

void await_relayed_handlers() {
  const std::uint64_t passed_on = relay.passed_on;
  await_relay_while([passed_on] { return relay.handled < passed_on; });
}

int relayed_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  if (!relay.begun || signal < 1 || signal >= NSIG) {
    return EDGEDSM_NEXT(sigaction)(signal, action, old);
  }
  const Handler earlier = relay.handlers[signal];
  const bool wanted_info = relay.wants_info[signal];
  struct sigaction relayed{};
  if (action != nullptr && action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN) {
    if (process.runtime != nullptr) std::call_once(relay.started, start);
    relay.handlers[signal] = action->sa_sigaction;
    relay.wants_info[signal] = (action->sa_flags & SA_SIGINFO) != 0;
    relayed = *action;
    relayed.sa_sigaction = on_signal;
    // The kernel cannot write a signal's frame to a shared stack's protected page.
    relayed.sa_flags |= SA_SIGINFO | (process.extension != nullptr ? SA_ONSTACK : 0);
    action = &relayed;
  }
  if (EDGEDSM_NEXT(sigaction)(signal, action, old) != 0) return -1;
  if (action != nullptr) await_relayed_handlers();
  if (old != nullptr && old->sa_sigaction == on_signal) {
    old->sa_sigaction = earlier;
    if (!wanted_info) old->sa_flags &= ~SA_SIGINFO;
  }
  return 0;
}

}  // namespace edgedsm
