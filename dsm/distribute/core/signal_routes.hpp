// How a signal finds a thread of the program on another node.
//
// To the kernel the program is node 0's process. A thread on another node is represented there by
// the runner that makes its calls, which keeps that thread's signal mask. So node 0's kernel holds
// every pending signal, chooses the thread, and interrupts its calls. A runner that gets a signal
// forwards it to its thread, which runs the handler.
#pragma once

#include <atomic>
#include <functional>
#include <optional>
#include <vector>

#include "linux/signals/handler_relay.hpp"

namespace edgedsm {
struct Runtime;
}

namespace edgedsm::distribute {

class SignalRoutes {
 public:
  /// `wake_runner` makes the runner if need be, and has it call `follow`. It must not wait.
  SignalRoutes(Runtime& runtime, std::function<void(int worker)> wake_runner);

  // For a thread of the program, on its shared stack.
  void thread_begins();
  void thread_ends();
  void mask_changed();
  /// The caller's mask, for a call that it is sending to node 0.
  static SignalSet mask_for_call();

  // For a worker's runner on node 0.
  /// Catches up with the ends and starts of the worker's threads.
  void follow(int worker);
  void adopt_mask(int worker, SignalSet mask);

  /// On a worker's node: makes the system call that its runner waits in fail with EINTR.
  static void interrupt_call(int worker);

  /// On node 0: signals one thread. Returns an error's number, or zero.
  int send(int worker, int signal, std::optional<sigval> value);

 private:
  struct Forwarded;
  struct Route {
    SignalRoutes* owner = nullptr;
    /// On the worker's node, while it runs a thread.
    Recipient* mailbox = nullptr;

    // The rest is node 0's.
    /// Counts the starts and ends of the worker's threads, so it is odd while one runs.
    std::atomic<std::uint64_t> changes{0};
    std::atomic<SignalSet> first_mask{0};
    /// The worker's own thread, or its runner, and how many changes that has caught up with.
    std::atomic<pid_t> thread{0};
    std::atomic<std::uint64_t> followed{0};
    /// Only the runner uses this.
    SignalSet mask = 0;
  };

  bool is_remote(int worker) const;
  void note_change(int worker, const SignalSet* first_mask);
  void forward(Route& route, const Delivery& delivery);

  Runtime& runtime_;
  std::function<void(int)> wake_runner_;
  std::vector<Route> routes_;
  /// Until a thread of node 0 blocks a signal, `main` takes them all, and no runner is needed.
  std::atomic<bool> all_need_runners_{false};
};

[[gnu::visibility("hidden")]] inline constinit SignalRoutes* signal_routes = nullptr;

/// `pthread_kill`, or with a value `pthread_sigqueue`, for the thread that a worker runs.
int signal_thread(int worker, int signal, std::optional<sigval> value = {});
/// The worker that the program takes the caller for, even in a handler that the relay runs. -1 if
/// there is none.
int apparent_worker();

}  // namespace edgedsm::distribute
