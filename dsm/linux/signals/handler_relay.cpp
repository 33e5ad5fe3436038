#include "linux/signals/handler_relay.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csetjmp>
#include <optional>
#include <span>
#include <system_error>
#include <thread>

#include "base/failure.hpp"
#include "linux/next_symbol.hpp"
#include "linux/process.hpp"
#include "linux/signals/handler_call.hpp"
#include "linux/signals/signals.hpp"
#include "linux/stacks.hpp"
#include "multiedge/virtual_time.hpp"

namespace edgedsm {
namespace {

/// How long a thread has for coming back to the program before the relay takes its signal.
constexpr int grace_ms = 1;
/// How long it has for making a jump that the relay has handed over.
constexpr int jump_patience_ms = 10'000;
constexpr int jump_interval_ms = 5;
/// A code that neither the kernel nor the C library gives a signal.
constexpr int nudge_code = -77;
constexpr int first_real_time_signal = 32;

struct Queued {
  Recipient* recipient;
  /// The relay has waited once since it was queued.
  bool is_overdue;
  Delivery delivery;
};

/// Signal handlers and transport callbacks use it, so its lock spins, with signals blocked.
struct Queue {
  std::atomic_flag lock;
  std::size_t count = 0;
  std::array<Queued, 4096> entries{};
  /// Wakes the relay. Unlike a semaphore's, a wait on it rules out a deadlock in virtual time.
  int bell = 0;

  std::span<Queued> all() { return {entries.data(), count}; }
};
constinit Queue queue;

struct Relay {
  std::function<void()>* need_thread = nullptr;
  std::atomic<bool> wanted{false};
  bool has_thread = false;
  /// Where `hand_over_jump` leaves a handler for.
  std::jmp_buf* after_handler = nullptr;
};
constinit Relay relay;
[[gnu::tls_model("initial-exec")]] constinit thread_local Recipient* relayed = nullptr;

auto with_queue(const auto& step) {
  return on_private_stack([step] {
    struct Hold {
      Hold() {
        while (queue.lock.test_and_set(std::memory_order_acquire)) EDGEDSM_NEXT(sched_yield)();
      }
      ~Hold() {
        queue.lock.clear(std::memory_order_release);
        change_mask(SIG_SETMASK, mask);
      }
      SignalSet mask = change_mask(SIG_BLOCK, asynchronous_signals);
    } const hold;
    return step();
  });
}

void update_flag(Recipient& recipient) {
  recipient.has_signals = recipient.is_relayed || recipient.jump != nullptr ||
                          std::ranges::count(queue.all(), &recipient, &Queued::recipient) != 0;
}

void push(Recipient& recipient, const Delivery& delivery) {
  invariant(queue.lock.test(), "the queue of signals is used under its lock");
  const int signal = delivery.info.si_signo;
  const auto is_same = [&](const Queued& entry) {
    return entry.recipient == &recipient && entry.delivery.info.si_signo == signal;
  };
  // As in the kernel, only real-time signals are pending more than once.
  if (signal < first_real_time_signal && std::ranges::any_of(queue.all(), is_same)) return;
  if (queue.count == queue.entries.size())
    fail_with("more than {} real-time signals wait for their handlers", queue.count);
  queue.entries[queue.count++] = {&recipient, false, delivery};
  recipient.has_signals = true;
  want_relay();
  if (queue.count == 1 && queue.bell != 0) EDGEDSM_NEXT(syscall)(SYS_write, queue.bell, "", 1);
}

bool may_run(const Queued& entry) {
  const Recipient& recipient = *entry.recipient;
  return !recipient.is_relayed && recipient.jump == nullptr &&
         !contains(recipient.held, entry.delivery.info.si_signo);
}

std::optional<Queued> pop(const auto& is_wanted) {
  invariant(queue.lock.test(), "the queue of signals is used under its lock");
  const std::span entries = queue.all();
  const auto found = std::ranges::find_if(
      entries, [&](const Queued& entry) { return may_run(entry) && is_wanted(entry); });
  if (found == entries.end()) return std::nullopt;
  const Queued entry = *found;
  std::shift_left(found, entries.end(), 1);
  --queue.count;
  return entry;
}

void wait_ms(int time) {
  pollfd nothing{.fd = queue.bell};
  poll(&nothing, 1, time);
}

void run_in_place_of(Recipient& recipient, const Delivery& delivery) {
  invariant(relayed == nullptr && recipient.is_relayed,
            "the relay runs one handler at a time, and holds its thread back meanwhile");
  if (recipient.forward != nullptr) return recipient.forward(recipient.forward_argument, delivery);
  relayed = &recipient;
  enter_program(
      [](void* given) {
        std::jmp_buf after_handler;
        relay.after_handler = &after_handler;
        if (_setjmp(after_handler) == 0) call_handler(*static_cast<Delivery*>(given), nullptr);
      },
      const_cast<Delivery*>(&delivery));
  relayed = nullptr;
  // A handler may have raised its signal again, to die of it.
  if (process.extension == nullptr) unblock_signal(delivery.info.si_signo);
  block_program_signals();
}

void relay_overdue_signals() {
  const auto take = [] {
    const std::optional<Queued> entry = pop([](const Queued& each) {
      return each.is_overdue && each.recipient->in_runtime && !each.recipient->returns_soon;
    });
    if (entry) entry->recipient->is_relayed = true;
    return entry;
  };
  while (const std::optional<Queued> entry = with_queue(take)) {
    Recipient& recipient = *entry->recipient;
    run_in_place_of(recipient, entry->delivery);
    with_queue([&] {
      recipient.is_relayed = false;
      update_flag(recipient);
    });
  }
}

[[noreturn]] void serve_as_relay(int bell) {
  block_program_signals();
  const SignalStack stack;
  for (;;) {
    const bool idle = with_queue([] {
      for (Queued& entry : queue.all()) {
        if (std::exchange(entry.is_overdue, true) && may_run(entry) && !entry.recipient->in_runtime)
          nudge(entry.recipient->thread);
      }
      return queue.count == 0;
    });
    if (!idle) {
      wait_ms(grace_ms);
      relay_overdue_signals();
    } else if (std::array<char, 4096> rings{}; read(bell, rings.data(), rings.size()) <= 0) {
      if (errno != EINTR) fail("the program has closed the pipe that its signals go through");
    }
  }
}

}  // namespace

void take_queued_signals(void* context) {
  if (context == nullptr && in_program())
    return on_private_stack([] { take_queued_signals(nullptr); });
  Recipient& self = this_recipient;
  // Without its context we cannot tell where the interrupted code's stack ends.
  if (context == nullptr && SignalStack::holds(__builtin_frame_address(0))) return;
  const int saved_errno = errno;
  while (self.has_signals) {
    bool is_relayed = false;
    __jmp_buf_tag* jump = nullptr;
    const std::optional<Queued> entry = with_queue([&] {
      is_relayed = self.is_relayed;
      if (!is_relayed) jump = std::exchange(self.jump, nullptr);
      const auto own = pop([&](const Queued& each) { return each.recipient == &self && !jump; });
      update_flag(self);
      return own;
    });
    if (jump != nullptr) siglongjmp(jump, self.jump_value);
    if (is_relayed) {
      wait_ms(1);
    } else if (!entry) {
      break;
    } else if (self.forward != nullptr) {
      self.forward(self.forward_argument, entry->delivery);
    } else {
      call_handler(entry->delivery, context);
    }
  }
  errno = saved_errno;
}

void deliver_here(const Delivery& delivery, void* context) {
  with_queue([&] {
    this_recipient.thread = gettid();
    push(this_recipient, delivery);
  });
  answer_nudge(context);
}

void answer_nudge(void* context) {
  if (Running::now() == Running::program && !multiedge::virtual_time::is_inside())
    take_queued_signals(context);
}

void nudge(pid_t thread) {
  siginfo_t info{};
  info.si_signo = nudge_signal;
  info.si_code = nudge_code;
  const pid_t own_process = EDGEDSM_NEXT(getpid)();
  EDGEDSM_NEXT(syscall)(SYS_rt_tgsigqueueinfo, own_process, thread, nudge_signal, &info);
}

bool is_nudge(const siginfo_t& info) {
  return info.si_signo == nudge_signal && info.si_code == nudge_code;
}

bool deliver_to(Recipient* const& recipient, const Delivery& delivery) {
  return with_queue([&] {
    if (recipient == nullptr) return false;
    push(*recipient, delivery);
    // Under the lock, so that it cannot come after the handler and cut a later sleep short.
    nudge(recipient->thread);
    return true;
  });
}

void open_mailbox(Recipient*& recipient) {
  with_queue([&recipient] {
    this_recipient.thread = gettid();
    recipient = &this_recipient;
  });
}

void close_mailbox(Recipient*& recipient) {
  with_queue([&recipient] { recipient = nullptr; });
  take_queued_signals();
}

void prepare_relay(std::function<void()> need_thread) {
  relay.need_thread = new std::function(std::move(need_thread));  // for the life of the process
}

void want_relay() {
  if (!relay.wanted.exchange(true)) (*relay.need_thread)();
}

bool is_relay_wanted() { return relay.wanted; }

void create_relay_thread() {
  if (!relay.wanted || std::exchange(relay.has_thread, true)) return;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0 || fcntl(ends[1], F_SETFL, O_NONBLOCK) != 0)
    fail_errno("a pipe for signals");
  with_queue([&] { queue.bell = ends[1]; });
  try {
    std::thread(serve_as_relay, ends[0]).detach();
  } catch (const std::system_error& error) {
    fail_with("cannot start a thread for signal handlers: {}", error.what());
  }
}

Recipient* relayed_recipient() { return relayed; }

void hand_over_jump(__jmp_buf_tag* target, int value) {
  on_private_stack([target, value] {
    invariant(relayed != nullptr, "only a handler that the relay runs hands over a jump");
    Recipient& recipient = *relayed;
    with_queue([&] {
      recipient.jump = target;
      recipient.jump_value = value;
    });
    for (int waited_ms = 0; waited_ms < jump_patience_ms; waited_ms += jump_interval_ms) {
      // The thread cannot jump meanwhile, so this interrupts no call that it makes afterwards.
      if (process.extension != nullptr) process.extension->interrupt_call();
      with_queue([&] { recipient.is_relayed = false; });
      wait_ms(jump_interval_ms);
      if (!with_queue([&] { return recipient.is_relayed = recipient.jump != nullptr; })) return;
    }
    fail(
        "a signal handler has called longjmp, but its thread cannot leave its wait for a lock, a "
        "condition, a barrier or another thread: set a flag in the handler instead");
  });
  EDGEDSM_NEXT(_longjmp)(*relay.after_handler, 1);
  __builtin_unreachable();
}

}  // namespace edgedsm
