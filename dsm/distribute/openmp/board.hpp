// The little that the OpenMP runtime keeps in shared memory, all of it for rare constructs.
#pragma once

#include <set>

#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// Starts as zeros.
struct Board {
  edsm_lock_t lock;
  Agreed* agreed;
  /// What the program has set for the whole device; zero if it has not.
  int teams;
  int teams_thread_limit;
  /// Null until the program sets one.
  char* affinity_format;
  /// The Fortran scalars that an OpenMP allocator holds. Null until there has been one.
  std::set<const void*>* allocated_scalars;
};

/// The job's one board, which the first caller makes.
Board& board();

/// Holds the board's lock while it lives.
class LockedBoard {
 public:
  LockedBoard() { edsm_lock(&board_.lock); }
  ~LockedBoard() { edsm_unlock(&board_.lock); }
  LockedBoard(const LockedBoard&) = delete;
  LockedBoard& operator=(const LockedBoard&) = delete;

  Board* operator->() const { return &board_; }

 private:
  Board& board_ = board();
};

/// A zeroed block that every thread of a team has.
struct Agreed {
  Agreed* next;
  std::uint64_t region;
  std::uint64_t number;
  /// Threads that have yet to leave it, whether or not they have come.
  int users;
  void* block;
};

/// Every thread must ask in the same order, but there is no barrier.
Agreed& agree_on_block(Member& me, std::size_t bytes, std::size_t alignment);
/// `agreed` may be null.
void leave_block(const Member& me, Agreed* agreed);

}  // namespace edgedsm::openmp
