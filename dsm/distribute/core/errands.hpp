// Calls that a thread has another node make for it.
#pragma once

#include <atomic>
#include <vector>

#include "core/signal_routes.hpp"
#include "linux/bell.hpp"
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

  /// Returns the `errno` that `body` left.
  int send(NodeId to, void (*body)(void*), void* argument, int error);
  void create_threads();

 private:
  struct Request {
    static constexpr Kind kind = Kind::errand;
    Caller caller;
    void (*body)(void*);
    void* argument;
    int error;
    int worker;
    /// `printf` and `scanf` round as the caller does.
    int rounding;
    SignalSet blocked_signals;
  };
  struct Runner {
    Request request{};
    std::atomic<bool> has_request{false};
    Bell go;
    std::atomic<bool> wanted{false};
    bool has_thread = false;
  };

  void wake(Runner& runner);
  [[noreturn]] void serve(Runner& runner);

  Runtime& runtime_;
  Counter& sent_;
  /// One for each worker, and then one for each node's other threads, which take turns.
  std::vector<Runner> runners_;
  Mutex turn_;
  SignalRoutes routes_;
};

[[gnu::visibility("hidden")]] inline constinit Errands* errands = nullptr;

}  // namespace edgedsm::distribute
