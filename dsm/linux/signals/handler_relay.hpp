// Keeps the program's signal handlers out of the runtime.
//
// A handler that touches a global may fault, and a fault needs mutexes that the interrupted thread
// may hold. So a signal that finds its thread inside the runtime is handled on a thread of its own.
#pragma once

#include <atomic>
#include <csignal>
#include <utility>

namespace edgedsm {

/// Says whose code the calling thread runs while it lives.
class Running {
 public:
  enum Whose : bool { program, runtime };

  explicit Running(Whose whose) : outer_(std::exchange(now_, whose)) { order(); }
  ~Running() {
    order();
    now_ = outer_;
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;

  static Whose now() { return now_; }

 private:
  static void order() { std::atomic_signal_fence(std::memory_order_seq_cst); }

  // Initial-exec, or a thread's first use would call malloc, perhaps in a handler.
  [[gnu::tls_model("initial-exec")]] static inline constinit thread_local Whose now_ = program;
  Whose outer_;
};

/// Handlers that are installed from now on are the program's.
void begin_relaying();
/// Waits for the handlers of the signals that have been passed on so far. A program that blocks a
/// signal or changes its action counts on none of them running afterwards.
void await_relayed_handlers();
/// `sigaction`, on private copies.
int relayed_sigaction(int signal, const struct sigaction* action, struct sigaction* old);

}  // namespace edgedsm
