// Starting and joining workers. Node 0 keeps the register; each node runs its own on threads.
#pragma once

#include <array>
#include <functional>
#include <memory>
#include <vector>

#include "dsm_settings.hpp"
#include "runtime/bell.hpp"
#include "runtime/messenger.hpp"
#include "runtime/worker.hpp"

namespace edgedsm {

struct Task {
  void (*body)(void*);
  void* argument;
  int team;
};

class Workers {
 public:
  struct Events {
    /// On node 0, before each worker starts on another node.
    std::function<void()> before_remote_start;
    /// Asks for `create_threads` to be called from an ordinary thread.
    std::function<void()> need_threads;
  };

  Workers(Messenger& messenger, int threads_per_node, Events events);

  int slots() const { return static_cast<int>(messenger_.nodes()) * threads_per_node_; }
  NodeId node_of(int worker) const { return node_id(worker % slots() / threads_per_node_); }
  /// How many of a team's workers run on this node, and on how many nodes the team runs.
  int local_share(int team) const;
  std::size_t nodes_of_team(int team) const;

  /// Makes the calling thread worker 0.
  void adopt_main_thread();
  void run(int team, void (*body)(void*), void* argument);
  int start(void (*body)(void*), void* argument);
  void join(int worker);

  void create_threads();
  /// Notes how many threads the runtime itself has here, before the program starts.
  void count_own_threads();
  /// Whether the process has threads that are neither the runtime's nor workers.
  bool other_threads() const;

  /// Visits the record of each worker that may run on this node.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const std::unique_ptr<Slot>& slot : slots_) {
      if (slot != nullptr) visit(std::as_const(slot->worker));
    }
  }

 private:
  /// A worker's thread is made when first needed, and kept.
  struct Slot {
    Worker worker;
    Task task{};
    Bell go;
    std::atomic<bool> wanted{false};
    bool has_thread = false;
  };
  struct Registration {
    enum class State : std::uint8_t { free, running, finished } state = State::free;
    Caller joiner{};
  };

  int enrol(const Task& task);
  void finished(int worker);
  void await(int worker, Caller joiner);
  void begin_here(int worker, const Task& task);
  [[noreturn]] void serve(Slot& slot);
  void place(int worker);
  void wait_for(int worker);

  Messenger& messenger_;
  int threads_per_node_;
  Events events_;
  std::vector<std::unique_ptr<Slot>> slots_;
  std::atomic<std::size_t> own_threads_{0};

  // Node 0's.
  std::mutex mutex_;
  std::vector<Registration> register_;
  bool team_running_ = false;
};

}  // namespace edgedsm
