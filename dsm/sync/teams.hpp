// Starting and joining workers. Node 0 keeps the register, and each node runs its own workers.
#pragma once

#include <cfenv>
#include <functional>
#include <vector>

#include "net/messenger.hpp"

namespace edgedsm {

/// What a thread starts with, from the one that makes it.
struct Inheritance {
  std::fenv_t floating_point;
  std::uint64_t blocked_signals;
};

struct Task {
  void (*body)(void*);
  void* argument;
  /// The size of the `edsm_run` that it is part of; zero if it was started alone.
  int team;
  /// The least stack that it needs; zero for the usual one.
  std::size_t stack_bytes = 0;
  Inheritance inheritance{};
};

class Teams {
 public:
  struct Events {
    /// On node 0, before each worker starts on another node.
    std::function<void()> before_remote_start;
    /// Has a thread of this node acquire, run the task, release and call `report_end`. Must not
    /// wait.
    std::function<void(int worker, const Task&)> begin_here;
    /// Whether the process has threads that are neither the runtime's nor workers.
    std::function<bool()> other_threads;
  };

  Teams(Messenger& messenger, int threads_per_node, Events events);

  int threads_per_node() const { return threads_per_node_; }
  int slots() const { return static_cast<int>(messenger_.nodes()) * threads_per_node_; }
  NodeId node_of(int worker) const { return node_id(worker % slots() / threads_per_node_); }
  /// How many of a team's workers run on this node, and on how many nodes the team runs.
  int local_share(int team) const;
  std::size_t nodes_of_team(int team) const;
  bool other_threads() const { return started_beside_team_ || events_.other_threads(); }
  /// Lets workers start while a team runs. Only the team's own may then use its barrier.
  void allow_starts_beside_teams() { starts_beside_teams_ = true; }
  /// On node 0, `watcher` hears of each worker before it starts, and with no task before anyone
  /// learns that it has ended. It must not wait.
  void watch(std::function<void(int worker, const Task*)> watcher) {
    watcher_ = std::move(watcher);
  }

  /// For worker 0, around its own part of the task: starts and joins the team's other workers.
  void begin_team(const Task& task);
  /// The same, but returns false if other workers run or have not been joined.
  bool try_begin_team(const Task& task);
  void end_team(int team);
  int start(const Task& task);
  void join(int worker);
  /// Frees a worker's number when it ends, with no join.
  void detach(int worker);
  void report_end(int worker);

 private:
  struct Registration {
    enum class State : std::uint8_t { free, running, finished } state = State::free;
    Caller joiner{};
    bool detached = false;
  };

  int enrol(const Task& task);
  void finished(int worker);
  void await(int worker, Caller joiner);
  void wait_for(int worker);

  Messenger& messenger_;
  int threads_per_node_;
  Events events_;
  std::function<void(int, const Task*)> watcher_;
  bool starts_beside_teams_ = false;
  std::atomic<bool> started_beside_team_{false};

  // The rest is used on node 0 only.
  Mutex mutex_;
  std::vector<Registration> register_;
  bool team_running_ = false;
};

}  // namespace edgedsm
