// Stands around a user's policy, so that the protocol hears only advice that is in range.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm {

/// The policy that `entry` makes, on top of the default one. Whatever it says or asks that is out
/// of range is ignored, and counted as `policy_advice_ignored`.
std::unique_ptr<Policy> make_guarded_policy(const PolicyEntry& entry, const PageView& pages,
                                            const Tuning& tuning, Options& options,
                                            Counters& counters, NodeId self, std::size_t nodes);

}  // namespace edgedsm
