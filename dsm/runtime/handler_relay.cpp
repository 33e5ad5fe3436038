#include "runtime/handler_relay.hpp"

#include <fcntl.h>
#include <ucontext.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <mutex>

#include "runtime/failure.hpp"
#include "runtime/next_symbol.hpp"
#include "runtime/process.hpp"
#include "runtime/workers.hpp"

namespace edgedsm {
namespace {

/// The kernel passes all three arguments to every handler, and so does this file.
using Handler = void (*)(int, siginfo_t*, void*);

struct Delivery {
  Handler handler;
  siginfo_t info;
};

struct Relay {
  Workers* workers = nullptr;
  std::array<std::atomic<Handler>, NSIG> handlers{};
  std::array<std::atomic<bool>, NSIG> wants_info{};
  std::once_flag started;
  /// Its ends for reading and for writing.
  std::array<int, 2> pipe{};
};
constinit Relay relay;

void on_signal(int signal, siginfo_t* info, void* context) {
  const Handler handler = relay.handlers[signal];
  if (Running::now() == Running::program || process.runtime == nullptr) {
    return handler(signal, info, context);
  }
  // With hundreds waiting it is dropped, as the kernel drops a signal that is pending already.
  const int saved_errno = errno;
  const Delivery delivery{handler, *info};
  [[maybe_unused]] const auto written = write(relay.pipe[1], &delivery, sizeof delivery);
  errno = saved_errno;
}

void run_handlers() {
  for (Delivery delivery{};;) {
    if (read(relay.pipe[0], &delivery, sizeof delivery) != sizeof delivery) {
      fail("the program has closed the pipe that its signals go through");
    }
    ucontext_t context;
    getcontext(&context);
    delivery.handler(delivery.info.si_signo, &delivery.info, &context);
  }
}

void start() {
  if (pipe2(relay.pipe.data(), O_CLOEXEC) != 0 || fcntl(relay.pipe[1], F_SETFL, O_NONBLOCK) != 0) {
    fail_errno("a pipe for signals");
  }
  relay.workers->start_handler_thread(run_handlers);
}

}  // namespace

void begin_relaying(Workers& workers) { relay.workers = &workers; }

int relayed_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  if (relay.workers == nullptr || signal < 1 || signal >= NSIG) {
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
    relayed.sa_flags |= SA_SIGINFO;
    action = &relayed;
  }
  if (EDGEDSM_NEXT(sigaction)(signal, action, old) != 0) return -1;
  if (old != nullptr && old->sa_sigaction == on_signal) {
    old->sa_sigaction = earlier;
    if (!wanted_info) old->sa_flags &= ~SA_SIGINFO;
  }
  return 0;
}

}  // namespace edgedsm
