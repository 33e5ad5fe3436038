// What a team's threads take turns at. It is in the private memory of thread 0's node, so it moves
// no page, and asking for it from elsewhere is one round trip with no release.
#pragma once

#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// Up to `most` tickets in a row, and at least one. It gives more than one only while that leaves
/// the other threads plenty below `limit`.
Range take_tickets(const Member& me, std::uint64_t most, std::uint64_t limit);
/// Whether this thread runs the `single` that it has come to: the first to ask on thread 0's node
/// does. A thread elsewhere waits for word of that, and asks for the `single` itself if none comes.
bool claim_single(Member& me);
/// For thread 0, in the phase before.
void clear_counters(std::uint64_t phase);

/// For the thread that ran a `single copyprivate`, before the barrier.
void publish_copied(const Member& me, void* data);
/// For the others, after it. Null if cancellation left nobody to run the `single`.
void* read_copied(const Member& me, std::uint64_t phase);

}  // namespace edgedsm::openmp
