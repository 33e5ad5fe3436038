// The order among the iterations of `ordered` and doacross loops.
//
// Each thread counts how far it has come, on its own node. A thread elsewhere asks to be told when
// the count reaches some value, so there is a release only when somebody waits for one.
#pragma once

#include "openmp/member.hpp"

namespace edgedsm::openmp {

void begin_ordered(Member& me);
void end_ordered(Member& me);
/// An iteration of a doacross nest is given by its `position` among them all, counting from zero.
void post_iteration(Member& me, std::uint64_t position);
void await_iteration(Member& me, std::uint64_t position);

void finish_chunk_in_order(Member& me);
void finish_loop_in_order(Member& me);
/// For a thread that leaves a cancelled region: nobody is to wait for it any more.
void abandon_order(const Member& me);

}  // namespace edgedsm::openmp
