// The little that the OpenMP runtime keeps in shared memory, all of it for rare constructs.
#pragma once

#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// Starts as zeros.
struct Board {
  edsm_lock_t lock;
  Agreed* agreed;
  /// What the program has set for the whole device; zero if it has not.
  int teams;
  int teams_thread_limit;
};

/// The job's one board, which the first caller makes.
Board& board();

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
