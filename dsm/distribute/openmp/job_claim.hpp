// One team of several threads runs in the job at a time. Node 0 knows whether one does, so `main`
// finds out with no message.
#pragma once

#include <cstdint>

namespace edgedsm::openmp {

/// Returns the first phase of the caller's new team, or zero if another team is running.
std::uint64_t claim_job();
void leave_job(std::uint64_t last_phase);

}  // namespace edgedsm::openmp
