// What a team's threads take turns at. It is in the private memory of thread 0's node, so it moves
// no page, and asking for it from elsewhere is one round trip with no release.
#pragma once

#include "openmp/member.hpp"
#include "openmp/messages.hpp"

namespace edgedsm::openmp {

/// A reply holds the first chunk's number, and in its low bits how many chunks there are.
inline constexpr int batch_bits = 16;
inline constexpr std::uint64_t largest_batch = (1 << batch_bits) - 1;
inline std::uint64_t packed(Range batch) {
  invariant(batch.begin >> (64 - batch_bits) == 0, "a phase has fewer than 2^48 chunks");
  return batch.begin << batch_bits | batch.size();
}
inline Range unpacked(std::uint64_t reply) {
  return {reply >> batch_bits, (reply >> batch_bits) + (reply & largest_batch)};
}

std::uint64_t ask_for_chunks(NodeId node, const auto& request) {
  return inside([node, request] {
    const Booked waiting(messenger().probe(), Activity::lock);
    return ask(node, request);
  });
}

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
