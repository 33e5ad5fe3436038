// Calls that a thread of another node has node 0 make for it.
#pragma once

#include <atomic>
#include <vector>

#include "linux/bell.hpp"
#include "net/messenger.hpp"

namespace edgedsm {
struct Runtime;
}

namespace edgedsm::distribute {

/// Each worker has a runner of its own on node 0, since a call may block, or keep a stream's lock
/// for the next. A runner works only while its worker waits, so never during a barrier of all.
class Errands {
 public:
  explicit Errands(Runtime& runtime);

  /// Returns the `errno` that `body` left.
  int send(void (*body)(void*), void* argument, int error);
  void create_threads();

 private:
  struct Request {
    static constexpr Kind kind = Kind::errand;
    Caller caller;
    void (*body)(void*);
    void* argument;
    int error;
    int worker;
  };
  struct Runner {
    Request request{};
    Bell go;
    std::atomic<bool> wanted{false};
    bool has_thread = false;
  };

  [[noreturn]] void serve(Runner& runner);

  Runtime& runtime_;
  Counter& sent_;
  /// One for each worker, and then one for each node's other threads, which take turns.
  std::vector<Runner> runners_;
  Mutex turn_;
};

[[gnu::visibility("hidden")]] inline constinit Errands* errands = nullptr;

}  // namespace edgedsm::distribute
