// What the launcher does to the board while the job runs. No call waits long for the lock, since
// its holder may have been stopped or killed.
#pragma once

#include <optional>

#include "virtual/board.hpp"

namespace multiedge::virtual_time {

class Overseer {
 public:
  explicit Overseer(const Board& board) : board_(board) {}

  /// A node's process has ended, and must not hold time back.
  void retire(std::size_t node);
  /// The job has failed. Threads no longer wait for their turn, so that they can say their last.
  void abandon();
  /// Call it now and then. True once two calls have found that nobody can ever act again, and
  /// nobody has in between.
  bool finds_deadlock();

 private:
  /// Brings the board up to date with the calls above, and if nobody can act, returns the CPU time
  /// that workers and service threads have had.
  std::optional<Time> visit();

  const Board& board_;
  std::array<bool, max_nodes> ended_{};
  /// A process that has ended may have given other threads their turns, and not yet woken them.
  bool owes_wakes_ = false;
  std::optional<Time> stuck_after_;
};

}  // namespace multiedge::virtual_time
