// What a thread knows of the team that it is in. All of it is the thread's own.
#pragma once

#include "openmp/loop.hpp"
#include "openmp/task.hpp"

namespace edgedsm::openmp {

/// Where a region stands among those around it, of which one at most is active.
struct Nesting {
  std::uint16_t level = 0;
  /// Zero if none is active.
  std::uint16_t active_level = 0;
  /// The active team's size, and the number there of this thread.
  std::uint16_t active_size = 1;
  std::uint16_t active_number = 0;
  /// Of the `teams` construct.
  int league_size = 1;
  int league_number = 0;
};

struct Member {
  int number = 0;
  int size = 1;
  /// The team runs on no node but the first so many, and its thread 0 on `leading_node`.
  int nodes = 1;
  NodeId leading_node{};
  Nesting nesting;
  /// A phase lasts from one barrier, or a region's start, to the next. Teams of several threads
  /// number theirs from one, through the whole job. A team of one has a number with the top bit
  /// set.
  std::uint64_t phase = 0;
  /// The region's first phase.
  std::uint64_t region = 0;
  bool may_cancel = false;
  /// The region is cancelled and all its threads know, so they meet at no more barriers.
  bool dissolved = false;

  /// The task that the thread runs now.
  Task* task = nullptr;
  Task* implicit_task = nullptr;

  Loop loop;
  /// Counts of this phase: tickets of earlier loops, `single` constructs, and iterations of earlier
  /// ordered and doacross loops.
  std::uint64_t tickets_before = 0;
  std::uint64_t singles_before = 0;
  std::uint64_t progress_before = 0;
  std::uint64_t loops_with_shares = 0;
  /// Tickets taken and not yet used.
  Range tickets;
  /// The last that this thread heard of the progress of one on another node.
  int heard_from = -1;
  std::uint64_t heard_progress = 0;

  /// The news of tasks that the thread has followed up while it waits at a barrier.
  std::uint64_t news_searched = 0;

  /// How many blocks the team has agreed on.
  std::uint64_t agreements = 0;
  /// The one that a construct last asked for as scratch space. It is kept until the next does.
  Agreed* scratch = nullptr;
};

/// Null until the thread first needs one.
[[gnu::visibility("hidden")]] inline constinit thread_local Member* current_member = nullptr;

Member& first_member();
inline Member& member() { return current_member != nullptr ? *current_member : first_member(); }
inline Icvs& icvs() { return member().task->job.icvs; }

/// Makes the calling thread a team of one while it lives, and then waits for that team's tasks.
class Alone {
 public:
  Alone(const Nesting& nesting, const Icvs& icvs);
  ~Alone();
  Alone(const Alone&) = delete;
  Alone& operator=(const Alone&) = delete;

  Member me;

 private:
  Member* outer_ = current_member;
};

/// Waits for the team and its tasks. Returns whether the region has been cancelled, which a thread
/// that is `leaving` for that reason tells the others.
bool barrier(Member& me, bool leaving = false);
/// Ends a phase of a team of several, for a thread whose own tasks are done.
bool meet_team(Member& me, bool vote);

}  // namespace edgedsm::openmp
