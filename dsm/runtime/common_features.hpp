// A pointer to `sin` leads to the version that its node's C library chose for the processor there.
// Another node may follow that pointer, and should in any case compute the same last digit.
#pragma once

#include <string>

#include "multiedge/job.hpp"

namespace edgedsm {

/// Collective. If the nodes' C libraries use different features, each node executes the program
/// again with only those that all have. Where that is not possible, it throws.
///
/// Returns how the processors themselves differ, in words; empty if they do not.
std::string keep_to_common_features(multiedge::Job& job, char** argv);

}  // namespace edgedsm
