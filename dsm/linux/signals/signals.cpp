#include "linux/signals/signals.hpp"

#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/failure.hpp"
#include "linux/memory/address_space.hpp"
#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/crash_report.hpp"
#include "linux/signals/handler_call.hpp"
#include "linux/signals/instruction.hpp"
#include "linux/start/thread_stacks.hpp"
#include "linux/worker.hpp"
#include "multiedge/descriptor.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {

struct Signals::Change {
  static constexpr Kind kind = Kind::signal_action;
  Caller caller;
  SignalSet taken;
  /// Zero if no action changes.
  int signal;
  struct sigaction action;
};

namespace {

/// By default these end no process, so no node needs to be guarded against them.
constexpr SignalSet harmless =
    set_of({SIGCHLD, SIGCONT, SIGURG, SIGWINCH, SIGTSTP, SIGTTIN, SIGTTOU, SIGSTOP});

[[gnu::tls_model("initial-exec")]] constinit thread_local Bytes own_signal_stack;

int real_sigaction(int signal, const struct sigaction* action, struct sigaction* old) {
  return EDGEDSM_NEXT(sigaction)(signal, action, old);
}

bool has_handler(const struct sigaction& action) {
  return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN;
}

/// From another process, or from the terminal.
bool is_from_outside(const siginfo_t& info) {
  if (info.si_code == SI_KERNEL)
    return contains(set_of({SIGHUP, SIGINT, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH}), info.si_signo);
  return (info.si_code == SI_USER || info.si_code == SI_QUEUE) &&
         info.si_pid != EDGEDSM_NEXT(getpid)();
}

/// The program has asked for such a fault with `mprotect`.
bool is_on_protected_page(const siginfo_t& info) {
  if (info.si_signo != SIGSEGV || info.si_code <= 0 || process.memory == nullptr) return false;
  const std::optional<Page> page = process.memory->page_of(info.si_addr);
  return page && process.memory->ceiling(*page, ProgramView::Limiter::program) != Access::write;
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

}  // namespace

Signals::Signals(Messenger& messenger, Resolver resolve_fault)
    : messenger_(messenger), resolve_fault_(std::move(resolve_fault)) {
  messenger.on<Change>([this](NodeId, const Change& change, ConstBytes) {
    apply(change);
    messenger_.reply(change.caller);
  });
}

void Signals::install(int dsm_signal) {
  invariant(std::ranges::count(owned, dsm_signal) != 0,
            "the runtime owns the signal of its faults");
  dsm_signal_ = dsm_signal;
  prepare_crash_reports();
  for (int signal = 1; signal < NSIG; ++signal) real_sigaction(signal, nullptr, &actions_[signal]);
  for (const int signal : owned) {
    struct sigaction action{};
    action.sa_sigaction = handle;
    // No handler of the program's may run, and fault, while the runtime holds its mutexes.
    action.sa_mask = sigset_of(asynchronous_signals);
    const bool off_stack = signal == SIGSEGV || process.extension != nullptr;
    action.sa_flags = SA_SIGINFO | SA_NODEFER | (signal != nudge_signal ? SA_RESTART : 0) |
                      (off_stack ? SA_ONSTACK : 0);
    multiedge::checked(real_sigaction(signal, &action, nullptr), "sigaction");
    unblock_signal(signal);
  }
}

void Signals::handle_by_default(int signal, void (*handler)(int)) {
  // A shell ignores these two in a job that it starts in the background. The launcher needs one.
  if (signal == SIGQUIT) actions_[signal] = {};
  default_handlers_[signal] = handler;
  tell_kernel(signal);
}

int Signals::exchange_action(int signal, const struct sigaction* action, struct sigaction* old) {
  // The C library refuses numbers that are out of range, and its own signals.
  if (real_sigaction(signal, nullptr, nullptr) != 0) return EINVAL;
  const struct sigaction earlier = actions_[signal];
  if (action != nullptr) {
    if (signal == SIGKILL || signal == SIGSTOP || signal == multiedge::virtual_time::tick_signal())
      return EINVAL;
    const SignalSet taken = action->sa_handler != SIG_DFL ? set_of({signal}) : 0;
    announce({.taken = taken, .signal = signal, .action = *action});
  }
  if (old != nullptr) *old = earlier;
  return 0;
}

void Signals::note_blocked(SignalSet blocked) {
  blocked &= asynchronous_signals & ~set_of({SIGKILL, SIGSTOP});
  if ((blocked & ~taken_) != 0) announce({.taken = blocked});
}

SignalSet Signals::blockable(SignalSet wanted) const {
  const int tick = multiedge::virtual_time::tick_signal();
  return wanted & ~set_of({dsm_signal_, SIGILL, nudge_signal, tick != 0 ? tick : SIGILL, 32, 33});
}

void Signals::announce(const Change& change) {
  const SignalSet before = taken_;
  const Running running(Running::runtime);
  connected_ ? void(messenger_.ask_nodes(0, messenger_.nodes(), change)) : apply(change);
  if (const SignalSet now = taken_; now != before && process.job->wants(multiedge::Feed::signals))
    process.job->post(multiedge::Feed::signals, std::array{bytes_of(now)});
}

void Signals::apply(const Change& change) {
  const SignalSet newly_taken = change.taken & ~taken_.fetch_or(change.taken);
  if (change.signal != 0) {
    actions_[change.signal] = change.action;
    if (has_handler(change.action) && std::ranges::count(owned, change.signal) == 0) want_relay();
  }
  const bool drops = messenger_.self() != NodeId{0};
  for (int signal = 1; signal < NSIG; ++signal) {
    if (signal == change.signal || (drops && contains(newly_taken, signal))) tell_kernel(signal);
  }
}

void Signals::tell_kernel(int signal) const {
  if (std::ranges::count(owned, signal) != 0) return;
  struct sigaction action = actions_[signal];
  const bool drops = messenger_.self() != NodeId{0} && contains(taken_ & ~harmless, signal);
  if (action.sa_handler == SIG_DFL && (drops || default_handlers_[signal] != nullptr)) {
    action.sa_flags = SA_RESTART;
  } else if (!has_handler(action)) {
    real_sigaction(signal, &action, nullptr);
    return;
  }
  action.sa_sigaction = handle_other;
  action.sa_mask = sigset_of(asynchronous_signals);
  action.sa_flags &= SA_RESTART | SA_NOCLDSTOP | SA_NOCLDWAIT | SA_ONSTACK;
  // The kernel cannot write a signal's frame to a shared stack's protected page.
  action.sa_flags |= SA_SIGINFO | (process.extension != nullptr ? SA_ONSTACK : 0);
  real_sigaction(signal, &action, nullptr);
}

Delivery Signals::delivery_of(const siginfo_t& info, const struct sigaction& action) {
  const int signal = info.si_signo;
  if ((action.sa_flags & SA_RESETHAND) != 0) {
    actions_[signal] = {};
    tell_kernel(signal);
  }
  return {.handler = action.sa_sigaction,
          .blocks =
              set_of(action.sa_mask) | ((action.sa_flags & SA_NODEFER) == 0 ? set_of({signal}) : 0),
          .wants_alternate_stack = (action.sa_flags & SA_ONSTACK) != 0,
          .interrupts = (action.sa_flags & SA_RESTART) == 0,
          .info = info};
}

void Signals::handle(int signal, siginfo_t* info, void* context) {
  if (is_nudge(*info)) return answer_nudge(context);
  const int saved_errno = errno;
  Signals& signals = *process.signals;
  if (signal == SIGILL && process.extension != nullptr) {
    if (const std::uintptr_t detour = process.extension->detour_at(instruction_of(context)))
      return go_on_at(detour, context);
  }
  if (this_worker != nullptr) this_worker->faulting_instruction = instruction_of(context);
  if (signal != signals.dsm_signal_ || info->si_code <= 0 ||
      !signals.resolve_fault_(info->si_addr, attempt_of(context))) {
    // userfaultfd gives SIGBUS where `mprotect` or a stack's guard would give SIGSEGV.
    if (info->si_code > 0 && signal == SIGBUS && signals.dsm_signal_ == SIGBUS &&
        process.memory != nullptr && process.memory->is_protected() &&
        process.memory->page_of(info->si_addr)) {
      info->si_signo = signal = SIGSEGV;
      info->si_code = SEGV_ACCERR;
    }
    signals.crash(signal, info, context);
  }
  errno = saved_errno;
}

void Signals::crash(int signal, siginfo_t* info, void* context) {
  end_crashed_backtrace();
  const struct sigaction action = actions_[signal];
  if (action.sa_handler == SIG_IGN && info->si_code <= 0) return;
  const bool handled = has_handler(action);
  if (handled && info->si_code <= 0 && this_recipient.forward != nullptr)
    return deliver_here(delivery_of(*info, action), context);
  // A program that handles its own faults may have many, and hears of the first only.
  if (!handled || (!is_on_protected_page(*info) && !reported_.exchange(true)))
    report_crash(*info, context);
  if (!handled) {
    if (process.runtime != nullptr) process.last_words();
    return die_of(signal);
  }
  const Running running(Running::program);
  call_handler(delivery_of(*info, action), context);
}

void Signals::handle_other(int signal, siginfo_t* info, void* context) {
  const int saved_errno = errno;
  Signals& signals = *process.signals;
  const struct sigaction action = signals.actions_[signal];
  const auto by_default = signals.default_handlers_[signal];
  const bool in_job = process.runtime != nullptr;  // and not in a forked child
  if (in_job && signals.messenger_.self() != NodeId{0} && contains(signals.taken_, signal) &&
      is_from_outside(*info)) {
    // The launcher asks each node for its waits and its counters with these two.
    if ((signal == SIGQUIT || signal == SIGURG) && by_default != nullptr) by_default(signal);
  } else if (has_handler(action)) {
    const Delivery delivery = signals.delivery_of(*info, action);
    in_job ? deliver_here(delivery, context) : call_handler(delivery, context);
  } else if (action.sa_handler == SIG_DFL && in_job && by_default != nullptr) {
    by_default(signal);
  } else if (action.sa_handler == SIG_DFL && !contains(harmless, signal)) {
    die_of(signal);
  }
  errno = saved_errno;
}

void die_of(int signal) {
  const struct sigaction fatal{};
  real_sigaction(signal, &fatal, nullptr);
  unblock_signal(signal);
  EDGEDSM_NEXT(raise)(signal);
}

SignalStack::SignalStack() {
  invariant(own_signal_stack.empty(), "a thread has one signal stack of the runtime's");
  note_own_stack();
  own_signal_stack = room_.bytes();
  const stack_t stack{.ss_sp = room_.bytes().data(), .ss_size = room_.bytes().size()};
  sigaltstack(&stack, nullptr);
}

SignalStack::~SignalStack() {
  const stack_t none{.ss_flags = SS_DISABLE};
  sigaltstack(&none, nullptr);
  own_signal_stack = {};
}

bool SignalStack::holds(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) -
             reinterpret_cast<std::uintptr_t>(own_signal_stack.data()) <
         own_signal_stack.size();
}

}  // namespace edgedsm
