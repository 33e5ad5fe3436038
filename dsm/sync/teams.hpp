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
  /// Names the code that it runs, so that like threads can be spread over the slots. With zero it
  /// takes the lowest free worker.
  std::uintptr_t routine = 0;
};

/// The workers that are known to meet at barriers: a team, or all workers that can run.
struct Roster {
  /// Node 0 numbers the rosters, from 1.
  std::uint64_t era;
  /// How many of them run on this node.
  int share;
  /// They run on so many nodes, from node 0 on.
  std::size_t nodes;
};

class Teams {
 public:
  struct Events {
    /// On node 0, before each worker starts on another node.
    std::function<void()> before_remote_start;
    /// Has a thread of this node acquire, run the task and report its end. Must not wait.
    std::function<void(int worker, const Task&)> begin_here;
    /// Whether the process has threads that are neither the runtime's nor workers.
    std::function<bool()> other_threads;
    /// On node 0: so many more workers run than before. It may be empty.
    std::function<void(int)> count_workers{};
  };

  Teams(Messenger& messenger, int threads_per_node, Events events);

  int threads_per_node() const { return threads_per_node_; }
  int slots() const {
    return static_cast<int>(messenger_.tuning().worker_nodes) * threads_per_node_;
  }
  NodeId node_of(int worker) const { return node_id(worker % slots() / threads_per_node_); }
  std::size_t nodes_of_team(int team) const;
  /// For a worker of the team that is running.
  Roster roster_of(int team) const;
  /// On node 0, when so many workers are all at one barrier. If every other worker is waiting to
  /// join one, this returns the era of a new roster, and otherwise zero.
  std::uint64_t begin_roster(int workers);
  /// Such a roster must end before any worker starts or ends. `end(era)` does that and may wait.
  /// With zero, it ends the one that this node has, if any.
  void end_rosters_with(std::function<void(std::uint64_t era)> end) {
    end_roster_ = std::move(end);
  }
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
  /// A worker whose task is done calls the first, releases, and calls the second.
  void prepare_end() { end_roster_(0); }
  void report_end(int worker);

 private:
  struct Registration {
    enum class State : std::uint8_t { free, running, finished } state = State::free;
    Caller joiner{};
    bool detached = false;
    bool joiner_is_worker = false;
    std::uintptr_t routine = 0;
  };
  struct StartRequest;
  struct StartAnswer;

  StartAnswer ask_to_start(const Task& task, bool has_ended_roster);
  StartAnswer answer(const StartRequest& request);
  /// Needs the mutex.
  int choose_worker(const Task& task) const;
  int enrol(const Task& task, std::unique_lock<Mutex> lock);
  void finished(int worker);
  void await(int worker, Caller joiner, bool joiner_is_worker);
  void wait_for(int worker);

  Messenger& messenger_;
  int threads_per_node_;
  Events events_;
  std::function<void(int, const Task*)> watcher_;
  std::function<void(std::uint64_t)> end_roster_;
  std::atomic<std::uint64_t> team_era_{0};
  bool starts_beside_teams_ = false;
  std::atomic<bool> started_beside_team_{false};

  // The rest is used on node 0 only.
  Mutex mutex_;
  std::vector<Registration> register_;
  bool team_running_ = false;
  std::uint64_t last_era_ = 0;
  /// The last era is a roster's that may not have ended yet.
  bool has_roster_ = false;
  /// Starts that have been sent away to end it. No new one begins until they are back.
  int postponed_starts_ = 0;
};

}  // namespace edgedsm
