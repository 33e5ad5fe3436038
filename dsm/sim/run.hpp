// One seed, from start to end.
#pragma once

#include "sim/actor.hpp"

namespace edgedsm::simulated {

class Run {
 public:
  /// Seeds that differ by a multiple of this have the same cluster and program, and differ only in
  /// when each thread runs.
  static constexpr std::uint64_t next_schedule = std::uint64_t{1} << 32;

  Run(std::uint64_t seed, const std::string& library, multiedge::Pool& pool, StepCounts& steps);

  /// Calls `fail` at a wrong value, a broken invariant, or if the program does not end.
  void finish();
  const Checker& checker() const { return checker_; }
  /// For the report of a failure.
  std::string describe() const;

 private:
  void run_main();
  void run_worker(Node& node, int worker, const Task& task);
  void run_phases(Actor& actor, std::size_t worker);
  /// What a worker that is started alone does, on the node that it lands on.
  using Role = std::function<void(Node&)>;
  void run_loose_workers(Node& node);
  void run_loosely(Node& node, std::size_t thread, std::size_t first, std::size_t end,
                   bool may_hand_on);
  void run_in_new_worker(Node& node, Role role);
  void start_other(Node& node);
  void run_evictor(Node& node);
  void run_sweeper(Node& node);
  [[noreturn]] void fail_to_end() const;

  Random random_;
  Scenario scenario_;
  Program program_;
  multiedge::Simulation network_;
  Fibers fibers_;
  Checker checker_;
  Stage stage_{program_, fibers_, checker_};
  std::vector<std::unique_ptr<Node>> nodes_;

  /// The team that is running, and what its starts and its ends have released.
  std::size_t team_ = 0;
  VectorClock started_;
  VectorClock ended_;
  std::vector<bool> other_started_;
  bool loose_workers_started_ = false;
  int threads_running_ = 1;
  /// The threads that evict and that sweep.
  int keepers_running_ = 0;
};

}  // namespace edgedsm::simulated
