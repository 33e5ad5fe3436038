#include "core/signal_routes.hpp"

#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

#include "core/core.hpp"
#include "linux/next_symbol.hpp"
#include "linux/signals/handler_call.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

struct SignalRoutes::Forwarded {
  static constexpr Kind kind = Kind::signal;
  Caller caller;
  int worker;
  Delivery delivery;
};

namespace {

constexpr std::chrono::microseconds retry_interval{100};

/// What the calling thread's runner is known to have.
constinit thread_local std::optional<SignalSet> mask_at_runner;

/// For a call on node 0 that does not block. Its signals are handled by the calling thread itself.
void briefly_on_node_zero(const auto& call) {
  if (this_node.number == 0) return on_node_zero(call);
  const Running running(Running::runtime);  // so that no handler jumps out before the flag is down
  this_recipient.returns_soon = true;
  on_node_zero(call);
  this_recipient.returns_soon = false;
}

/// For a signal whose thread has ended before it could be told: another thread may take it.
void give_back_to_process(siginfo_t info) {
  if (info.si_code == SI_TKILL || info.si_signo == SIGPIPE) return;
  const pid_t process = EDGEDSM_NEXT(getpid)();
  // The kernel refuses to repeat the details of its own signals, and those of `kill`.
  if (EDGEDSM_NEXT(syscall)(SYS_rt_sigqueueinfo, process, info.si_signo, &info) != 0)
    EDGEDSM_NEXT(kill)(process, info.si_signo);
}

}  // namespace

SignalRoutes::SignalRoutes(Runtime& runtime, std::function<void(int)> wake_runner)
    : runtime_(runtime), wake_runner_(std::move(wake_runner)), routes_(max_workers) {
  for (Route& route : routes_) route.owner = this;
  routes_[0].changes = 1;
  runtime.teams.watch([this](int worker, const Task* task) {
    note_change(worker, task != nullptr ? &task->inheritance.blocked_signals : nullptr);
  });
  runtime.messenger.on_stamped<Forwarded>([this](NodeId, const Forwarded& signal) {
    const bool taken = deliver_to(routes_[signal.worker].mailbox, signal.delivery);
    runtime_.messenger.reply(signal.caller, taken ? 1 : 0);
  });
}

bool SignalRoutes::is_remote(int worker) const {
  return runtime_.teams.node_of(worker) != NodeId{0};
}

void SignalRoutes::note_change(int worker, const SignalSet* first_mask) {
  Route& route = routes_[worker];
  if (first_mask != nullptr) route.first_mask = *first_mask;
  ++route.changes;
  if (is_remote(worker) && (all_need_runners_ || route.thread != 0)) wake_runner_(worker);
}

void SignalRoutes::thread_begins() {
  forget_alternate_stack();
  if (this_worker == nullptr) return;
  Route& route = routes_[this_worker->id];
  if (this_node.number != 0) {
    mask_at_runner.reset();
    return open_mailbox(route.mailbox);
  }
  if (route.thread == 0) route.thread = gettid();
  route.followed = route.changes.load();
}

void SignalRoutes::thread_ends() {
  if (this_worker == nullptr || this_node.number == 0) return;
  // The worker has blocked every signal. Its runner must have done so before a joiner goes on.
  if (runtime_.signals.taken() != 0) mask_changed();
  close_mailbox(routes_[this_worker->id].mailbox);
}

void SignalRoutes::mask_changed() {
  if (this_worker == nullptr || this_node.nodes == 1) return;
  if (this_node.number != 0) {
    if (mask_at_runner == own_mask()) return;
    briefly_on_node_zero([] {});
  } else if (!all_need_runners_ && own_mask() != 0 && !all_need_runners_.exchange(true)) {
    in_runtime([this](Runtime&) {
      for (int worker = 1; worker < max_workers; ++worker) {
        if (is_remote(worker) && routes_[worker].changes % 2 != 0) wake_runner_(worker);
      }
    });
  }
}

SignalSet SignalRoutes::mask_for_call() { return mask_at_runner.emplace(own_mask()); }

void SignalRoutes::follow(int worker) {
  Route& route = routes_[worker];
  if (route.thread == 0) {
    this_recipient.forward_argument = &route;
    this_recipient.forward = [](void* given, const Delivery& delivery) {
      Route& own = *static_cast<Route*>(given);
      own.owner->forward(own, delivery);
    };
    route.thread = gettid();
  }
  const std::uint64_t changes = route.changes;
  if (changes == route.followed) return;
  block_program_signals();
  route.mask = own_mask();
  take_queued_signals();
  drop_own_pending_signals();
  route.followed = changes;
  if (changes % 2 != 0) adopt_mask(worker, route.first_mask);
}

void SignalRoutes::adopt_mask(int worker, SignalSet mask) {
  if (std::exchange(routes_[worker].mask, mask) != mask) change_mask(SIG_SETMASK, mask);
}

void SignalRoutes::forward(Route& route, const Delivery& delivery) {
  const Running running(Running::runtime);
  Messenger& messenger = runtime_.messenger;
  Forwarded message{.worker = static_cast<int>(&route - routes_.data()), .delivery = delivery};
  message.delivery.needs_acquire = true;
  messenger.release();
  // The thread may be about to begin, or its node's word that it has ended may be on the way.
  for (; route.followed == route.changes && route.changes % 2 != 0;
       messenger.pause(retry_interval)) {
    Call call;
    message.caller = messenger.caller(call);
    messenger.send_stamped(runtime_.teams.node_of(message.worker), message);
    if (messenger.wait(call) != 0) return;
  }
  give_back_to_process(delivery.info);
}

void SignalRoutes::interrupt_call(int worker) {
  if (worker < 0 || this_node.number == 0) return;
  const auto interrupt = [](void* number) {
    const pid_t runner = signal_routes->routes_[reinterpret_cast<std::uintptr_t>(number)].thread;
    if (runner != 0) nudge(runner);
  };
  on_node_zero(interrupt, reinterpret_cast<void*>(static_cast<std::uintptr_t>(worker)));
}

int SignalRoutes::send(int worker, int signal, std::optional<sigval> value) {
  const Route& route = routes_[worker];
  const std::uint64_t changes = route.changes;
  if (changes % 2 == 0) return 0;  // it has ended, and has not been joined
  if (route.followed < changes) {
    const Running running(Running::runtime);
    if (is_remote(worker)) wake_runner_(worker);
    while (route.followed < changes) runtime_.messenger.pause(retry_interval);
  }
  const pid_t process = EDGEDSM_NEXT(getpid)();
  if (!value) return tgkill(process, route.thread, signal) == 0 ? 0 : errno;
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = SI_QUEUE;
  info.si_pid = process;
  info.si_uid = getuid();
  info.si_value = *value;
  const pid_t thread = route.thread;
  return EDGEDSM_NEXT(syscall)(SYS_rt_tgsigqueueinfo, process, thread, signal, &info) == 0 ? 0
                                                                                           : errno;
}

int signal_thread(int worker, int signal, std::optional<sigval> value) {
  if (signal < 0 || signal >= NSIG || (signal >= 32 && signal < SIGRTMIN)) return EINVAL;
  if (signal == 0) return 0;
  if (worker < 0) return ESRCH;
  const int saved_errno = errno;
  int error = 0;
  // A crash is reported where it happens.
  if (this_worker != nullptr && this_worker->id == worker && !value &&
      !contains(asynchronous_signals, signal)) {
    on_private_stack([signal] { EDGEDSM_NEXT(raise)(signal); });
  } else {
    briefly_on_node_zero([&] { error = signal_routes->send(worker, signal, value); });
  }
  errno = saved_errno;
  return error;
}

int apparent_worker() {
  const Worker* const worker = of_interrupted_thread(this_worker);
  return worker != nullptr ? worker->id : -1;
}

}  // namespace edgedsm::distribute
