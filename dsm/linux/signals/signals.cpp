#include "linux/signals/signals.hpp"

#include <execinfo.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/instruction.hpp"
#include "linux/start/thread_stacks.hpp"
#include "linux/worker.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

struct ActionChange {
  static constexpr Kind kind = Kind::signal_action;
  Caller caller;
  struct sigaction action;
  int signal;
};

int real_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  return EDGEDSM_NEXT(sigaction)(signal, action, old);
}

int real_sigmask(int how, const sigset_t* set, sigset_t* old) {
  return EDGEDSM_NEXT(pthread_sigmask)(how, set, old);
}

/// All but those that a thread raises by what it executes.
sigset_t asynchronous_signals() {
  sigset_t set;
  sigfillset(&set);
  for (const int signal : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP})
    sigdelset(&set, signal);
  return set;
}

using Attempt = Signals::Attempt;

Attempt attempt_of([[maybe_unused]] const void* context) {
#if defined(__x86_64__)
  const auto error = static_cast<const ucontext_t*>(context)->uc_mcontext.gregs[REG_ERR];
  return (error & 16) != 0 ? Attempt::execute : (error & 2) != 0 ? Attempt::write : Attempt::read;
#else
  return Attempt::unknown;
#endif
}

void report_crash(int signal, const siginfo_t& info, const void* context) {
  const int worker = this_worker != nullptr ? this_worker->id : -1;
  const auto* name = sigabbrev_np(signal);
  const std::size_t shared_bytes =
      process.extension != nullptr ? process.extension->overflowed_stack(info.si_addr) : 0;
  const std::size_t own_bytes = signal == SIGSEGV ? overflowed_stack_bytes(info, context) : 0;
  if (info.si_code > 0 && (shared_bytes != 0 || own_bytes != 0)) {
    say("stack overflow in worker {}, whose stack has {} KiB: raise `ulimit -s`{}; backtrace:",
        worker, (shared_bytes != 0 ? shared_bytes : own_bytes) >> 10,
        shared_bytes != 0 ? " or OMP_STACKSIZE" : "");
  } else if (info.si_code <= 0) {
    say("SIG{} ({}) in worker {}; backtrace:", name, sigdescr_np(signal), worker);
  } else {
    say("SIG{} ({}) at address {} in worker {}; backtrace:", name, sigdescr_np(signal),
        info.si_addr, worker);
  }
  std::array<void*, 64> frames{};
  backtrace_symbols_fd(frames.data(), backtrace(frames.data(), frames.size()), STDERR_FILENO);
}

}  // namespace

Signals::Signals(Messenger& messenger, Resolver resolve_fault)
    : messenger_(messenger), resolve_fault_(std::move(resolve_fault)) {
  messenger.on<ActionChange>([this](NodeId, const ActionChange& change, ConstBytes) {
    actions_[change.signal] = change.action;
    messenger_.reply(change.caller);
  });
}

void Signals::install(int dsm_signal) {
  dsm_signal_ = dsm_signal;
  // The first backtrace loads a library, which a signal handler must not.
  void* frame = nullptr;
  backtrace(&frame, 1);
  sigset_t unblocked;
  sigemptyset(&unblocked);
  for (const int signal : crash_signals) {
    struct sigaction action{};
    action.sa_sigaction = handle;
    // No handler of the program's may run, and fault, while the runtime holds its mutexes.
    action.sa_mask = asynchronous_signals();
    const bool off_stack = signal == SIGSEGV || process.extension != nullptr;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART | (off_stack ? SA_ONSTACK : 0);
    if (real_sigaction(signal, &action, &actions_[signal]) != 0) throw_errno("sigaction");
    sigaddset(&unblocked, signal);
  }
  real_sigmask(SIG_UNBLOCK, &unblocked, nullptr);
}

bool Signals::owns(int signal) { return std::ranges::count(crash_signals, signal) != 0; }

void Signals::exchange_action(int signal, const struct sigaction* action, struct sigaction* old) {
  const struct sigaction earlier = actions_[signal];
  if (action != nullptr) {
    messenger_.ask_nodes(0, messenger_.nodes(), ActionChange{.action = *action, .signal = signal});
  }
  if (old != nullptr) *old = earlier;
}

void Signals::keep_deliverable(sigset_t& blocked) const { sigdelset(&blocked, dsm_signal_); }

void Signals::handle(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  Signals& signals = *process.signals;
  if (signal == SIGILL && process.extension != nullptr) {
    if (const std::uintptr_t detour = process.extension->detour_at(instruction_of(context)))
      return go_on_at(detour, context);
  }
  if (this_worker != nullptr) this_worker->faulting_instruction = instruction_of(context);
  if (signal != signals.dsm_signal_ || info->si_code <= 0 ||
      !signals.resolve_fault_(info->si_addr, attempt_of(context))) {
    signals.crash(signal, info, context);
  }
  errno = saved_errno;
}

void Signals::crash(int signal, siginfo_t* info, void* context) {
  const struct sigaction action = actions_[signal];
  if (action.sa_handler == SIG_IGN && info->si_code <= 0) return;
  const bool handled = action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
  // A program that handles its own faults may have many, and hears of the first only.
  if (!reported_.exchange(true) || !handled) report_crash(signal, *info, context);
  if (!handled) {
    if (process.runtime != nullptr) process.last_words();
    const struct sigaction fatal{};
    real_sigaction(signal, &fatal, nullptr);
    raise(signal);
    return;
  }
  if ((action.sa_flags & SA_RESETHAND) != 0) actions_[signal] = {};
  // The handler runs with the mask that it asked for, and can still use shared memory.
  sigset_t blocked;
  sigorset(&blocked, &static_cast<ucontext_t*>(context)->uc_sigmask, &action.sa_mask);
  if ((action.sa_flags & SA_NODEFER) == 0) sigaddset(&blocked, signal);
  keep_deliverable(blocked);
  real_sigmask(SIG_SETMASK, &blocked, nullptr);
  (action.sa_flags & SA_SIGINFO) != 0 ? action.sa_sigaction(signal, info, context)
                                      : action.sa_handler(signal);
}

SignalStack::SignalStack() {
  note_own_stack();
  const stack_t stack{.ss_sp = room_.bytes().data(), .ss_size = room_.bytes().size()};
  sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  const stack_t none{.ss_flags = SS_DISABLE};
  sigaltstack(&none, nullptr);
}

sigset_t block_program_signals() {
  sigset_t set = asynchronous_signals();
  if (const int tick = multiedge::virtual_time::tick_signal()) sigdelset(&set, tick);
  sigset_t before{};
  real_sigmask(SIG_BLOCK, &set, &before);
  return before;
}

void unblock_signal(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  real_sigmask(SIG_UNBLOCK, &set, nullptr);
}

void unblock_program_signals() {
  const sigset_t set = asynchronous_signals();
  real_sigmask(SIG_UNBLOCK, &set, nullptr);
}

}  // namespace edgedsm
