// Fits the address space that a node reserves into what its host allows.
#pragma once

#include "base/tuning.hpp"
#include "multiedge/job.hpp"

namespace edgedsm {

/// Collective. Sizes the threads' stacks, and lowers the default `settings.heap` to what the
/// tightest node has room for. Throws with the limit and the cure if the job cannot fit.
void fit_to_hosts(multiedge::Job& job, Settings& settings, std::size_t threads,
                  std::size_t statics_bytes);

/// `wanted`, or as many locks, barriers and conditions as this node has room for the tables of.
std::size_t objects_that_fit(const multiedge::Job& job, std::size_t wanted);

}  // namespace edgedsm
