// Keeps the program's signal handlers out of the runtime.
//
// A handler that touches a global may fault, and a fault needs mutexes that the interrupted thread
// may hold. So a signal is queued, and its thread runs the handler when it is back in the program's
// code. If the thread stays in the runtime, as in a long wait, the relay thread runs the handler in
// its place, and the thread does not go back to the program until that has ended.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <utility>

#include "linux/signals/masks.hpp"
#include "multiedge/quiet_arithmetic.hpp"

struct __jmp_buf_tag;  // NOLINT(bugprone-reserved-identifier)

namespace edgedsm {

/// A signal on its way to a handler of the program's.
struct Delivery {
  /// The kernel passes all three arguments to every handler, and so do we.
  void (*handler)(int, siginfo_t*, void*);
  /// What the handler blocks besides.
  SignalSet blocks;
  bool wants_alternate_stack;
  /// It lacks SA_RESTART.
  bool interrupts;
  /// Its sender has released what the handler should see.
  bool needs_acquire;
  siginfo_t info;
};

/// A thread, as one that signals are queued for.
struct Recipient {
  /// Whether the thread runs the runtime's code. Only the thread itself writes it.
  std::atomic<bool> in_runtime{false};
  /// Something is queued for the thread, or the relay is running a handler for it.
  std::atomic<bool> has_signals{false};
  multiedge::QuietArithmetic arithmetic;
  /// What the handlers that the thread is in the middle of have blocked.
  std::atomic<SignalSet> held{0};
  /// It waits only for node 0 to send it signals, so the relay leaves them to it.
  std::atomic<bool> returns_soon{false};
  /// How many handlers that end a wait have run for it.
  std::atomic<unsigned> interruptions{0};
  /// Set in a thread that stands in for one on another node, and so runs no handler itself.
  void (*forward)(void* given, const Delivery&) = nullptr;
  void* forward_argument = nullptr;

  // The rest needs the queue's lock.
  pid_t thread = 0;
  bool is_relayed = false;
  /// Where a handler that the relay ran has asked the thread to jump.
  __jmp_buf_tag* jump = nullptr;
  int jump_value = 0;
};
// Initial-exec, or a thread's first use would call malloc, perhaps in a handler.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Recipient this_recipient;

/// Runs the handlers of what is queued for the calling thread. `context` is what the kernel gave
/// the signal handler that calls this, or null if the caller is none.
void take_queued_signals(void* context = nullptr);

/// Whether the runtime may use floating point on the program's threads. While the program runs,
/// only the transport's links do. A job of one node has none, and is spared the 10 ns that it costs
/// to guard a call.
inline constinit bool runtime_computes = false;

/// Says whose code the calling thread runs while it lives.
class Running {
 public:
  enum Whose : bool { program, runtime };

  explicit Running(Whose whose) : outer_(now()) { change_to(whose); }
  ~Running() { change_to(outer_); }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;

  static Whose now() {
    return static_cast<Whose>(this_recipient.in_runtime.load(std::memory_order_relaxed));
  }

 private:
  static void change_to(Whose whose) {
    if (whose == now()) return;
    Recipient& self = this_recipient;
    if (whose == program && runtime_computes) self.arithmetic.end();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    self.in_runtime.store(whose, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (whose == runtime && runtime_computes) self.arithmetic.begin();
    if (whose == program && self.has_signals.load(std::memory_order_relaxed)) [[unlikely]]
      take_queued_signals();
  }

  Whose outer_;
};

/// Keeps the program's handlers off the calling thread while it lives. It is for a few instructions
/// on the program's stack, which use no floating point, and costs less than `Running`.
class Uninterrupted {
 public:
  Uninterrupted() { set(true); }
  ~Uninterrupted() {
    set(outer_);
    if (!outer_ && this_recipient.has_signals.load(std::memory_order_relaxed)) [[unlikely]]
      take_queued_signals();
  }
  Uninterrupted(const Uninterrupted&) = delete;
  Uninterrupted& operator=(const Uninterrupted&) = delete;

 private:
  static void set(bool in_runtime) {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    this_recipient.in_runtime.store(in_runtime, std::memory_order_relaxed);
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  bool outer_ = Running::now() == Running::runtime;
};

/// For a signal handler of the runtime's: queues a signal for the calling thread, and runs it now
/// if that is safe.
void deliver_here(const Delivery& delivery, void* context);
/// Sends `nudge_signal` to a thread of this process, which ends a system call that it waits in.
void nudge(pid_t thread);
/// For the signal handler that `nudge_signal` runs.
void answer_nudge(void* context);
bool is_nudge(const siginfo_t& info);
/// Queues a signal for another thread, and interrupts it. False if `recipient` is null, which is
/// read under the lock that `close_mailbox` takes.
bool deliver_to(Recipient* const& recipient, const Delivery& delivery);
/// The calling thread begins or ceases to be the one that `recipient` names.
void open_mailbox(Recipient*& recipient);
void close_mailbox(Recipient*& recipient);

/// `need_thread` asks for `create_relay_thread` to be called, and is safe in a signal handler.
void prepare_relay(std::function<void()> need_thread);
/// The program has a handler, which may end any wait, and write during a barrier.
void want_relay();
bool is_relay_wanted();
void create_relay_thread();

/// Null unless the caller is the relay, in a handler.
Recipient* relayed_recipient();
/// Has that thread make a `longjmp` as it leaves the runtime, and abandons the handler.
[[noreturn]] void hand_over_jump(__jmp_buf_tag* target, int value);

/// Given one of the caller's initial-exec thread-locals, finds the same one of the thread that the
/// program takes the caller for. Such variables lie equally far apart in every thread.
template <class Variable>
Variable& of_interrupted_thread(Variable& own) {
  const Recipient* const other = relayed_recipient();
  if (other == nullptr) return own;
  const auto address = [](const void* object) { return reinterpret_cast<std::uintptr_t>(object); };
  return *reinterpret_cast<Variable*>(address(static_cast<const void*>(&own)) + address(other) -
                                      address(&this_recipient));
}

}  // namespace edgedsm
