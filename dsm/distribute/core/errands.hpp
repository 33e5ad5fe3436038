// Calls that a thread has another node make for it.
#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "core/signal_routes.hpp"
#include "linux/bell.hpp"
#include "linux/libc/signature.hpp"
#include "net/messenger.hpp"

namespace edgedsm {
struct Runtime;
}

namespace edgedsm::distribute {

/// Each worker has a runner of its own on the node that it calls, since a call may block, or keep a
/// stream's lock for the next. A runner works only while its worker waits, so a barrier of all
/// workers cannot end meanwhile.
class Errands {
 public:
  explicit Errands(Runtime& runtime);

  /// A function of the program's that a body wants its caller to run. It lies on the caller's
  /// stack.
  struct Callback {
    void* function;
    Registers arguments;
    Register result;
  };
  struct Outcome {
    int error;
    /// The body has filled in the callback, and goes on when it is sent a null one.
    bool wants_callback;
  };

  Outcome send(NodeId to, void (*body)(void*), void* argument, Callback* callback, int error);
  /// From within a body. Empty unless the calling thread is a runner.
  std::optional<Register> call_back(void* function, const Registers& arguments);
  void create_threads();

 private:
  struct Request {
    static constexpr Kind kind = Kind::errand;
    Caller caller;
    void (*body)(void*);
    void* argument;
    Callback* callback;
    int error;
    int worker;
    /// `printf` and `scanf` round as the caller does.
    int rounding;
    SignalSet blocked_signals;
  };
  struct Runner {
    Request request{};
    std::atomic<bool> has_request{false};
    /// The one whose body is running, which the runner alone uses.
    Request current{};
    Bell go;
    std::atomic<bool> wanted{false};
    bool has_thread = false;
    bool is_prepared = false;
  };

  void wake(Runner& runner);
  [[noreturn]] void serve(Runner& runner);
  /// Runs the bodies that come, until a null one does.
  void run_requests(Runner& runner);
  void answer(const Request& request, bool wants_callback);

  static inline constinit thread_local Runner* own_runner_ = nullptr;

  Runtime& runtime_;
  Counter& sent_;
  /// One for each worker, and then one for each node's other threads, which take turns.
  std::vector<Runner> runners_;
  Mutex turn_;
  SignalRoutes routes_;
};

/// From within `on_node_zero`: has the thread that waits for it call a function of the program's.
/// Pointers among the arguments must lead to shared memory.
Register call_program(void* function, const Registers& arguments);

[[gnu::visibility("hidden")]] inline constinit Errands* errands = nullptr;

}  // namespace edgedsm::distribute
