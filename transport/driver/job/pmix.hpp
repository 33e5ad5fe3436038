// Jobs that a scheduler starts: srun, mpirun, or anything else that serves PMIx.
#pragma once

#include "multiedge/job.hpp"

namespace multiedge {

inline constexpr const char* pmix_rank_variable = "PMIX_RANK";

/// Loads libpmix at run time, so that other jobs do not need it installed.
std::unique_ptr<Job> join_pmix_job();

}  // namespace multiedge
