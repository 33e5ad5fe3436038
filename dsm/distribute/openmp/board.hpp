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

/// Gives every thread of the team the same zeroed block, with no barrier. A thread may use it until
/// it asks for another or leaves the region.
void* agree_on_block(Member& me, std::size_t bytes, std::size_t alignment);
void leave_agreed_block(Member& me);

}  // namespace edgedsm::openmp
