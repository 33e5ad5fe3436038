// A loop whose chunks may run in any order begins as a static one would: each thread has a *share*
// of neighbouring chunks, in its node's private memory. It takes those from the front with no
// message, so it works on the same data each time that the loop runs. A thread that has run out
// steals from the back of another's share.
#pragma once

#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// The most chunks that a loop with shares can have.
inline constexpr std::uint64_t most_shared_chunks = std::uint64_t{1} << 47;

/// Up to `most` of the current loop's `chunks`. Empty once this thread knows of none that are left.
Range take_from_shares(Member& me, std::uint64_t chunks, std::uint64_t most);

}  // namespace edgedsm::openmp
