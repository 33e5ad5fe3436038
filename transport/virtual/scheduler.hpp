// Decides which threads may go on. A thread may act at a time once no other thread of its node can
// act earlier, and no other node can act early enough for a frame to arrive by then.
#pragma once

#include "virtual/board.hpp"

namespace multiedge::virtual_time {

/// When a source is ready or a wish comes true, and why.
struct Trigger {
  Time at;
  Origin origin;
};

/// Holds the board's lock while it lives, and at its end lets every thread go on that may.
class Scheduler {
 public:
  Scheduler(const Board& board, std::size_t holder);
  /// For a caller that has the lock already.
  explicit Scheduler(const Board& board) : board_(board), books_(board.books()) {}
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  /// Must follow any change to a node's threads or sources.
  void refresh(std::size_t node);
  /// Must come before a change at `now` that can make a source less ready. A thread that the source
  /// has begun to wake still wakes.
  void latch(std::size_t node, Time now) const;
  /// Takes `time` from a worker, if the node has no core to spare for a service thread.
  void preempt(std::size_t node, Time time) const;
  /// Whether a thread sleeps, and nothing is waking it yet, that `source` would wake.
  bool has_sleeper(std::size_t node, SourceId source) const;
  /// The earliest time at which any thread of the job can act, leaving out those in the background.
  Time next_in_foreground() const;
  /// Lets a thread go on whatever the time.
  void give_turn(ThreadRecord& thread);

 private:
  static Trigger trigger_of(const NodeRecord& node, const ThreadRecord& thread);
  /// The earliest time at which the thread can act, as things stand.
  Time next_of(const NodeRecord& node, const ThreadRecord& thread) const;
  /// The least time between the arrival of a frame and a waiting thread's acting on it.
  Time time_to_notice(NodeRecord& node) const;
  bool is_full(const NodeRecord& node) const { return node.active_workers >= books_.plan.cores; }
  void dispatch();
  void admit(std::size_t number, Time safe);
  void wake_sleepers();

  const Board& board_;
  Books& books_;
  /// They are woken after the lock is released, since each will soon want it.
  std::array<ThreadRecord*, 32> sleepers_;
  std::size_t sleeper_count_ = 0;
};

/// For a set, that of the member that is ready first.
Trigger first_ready(const NodeRecord& node, SourceId id);

}  // namespace multiedge::virtual_time
