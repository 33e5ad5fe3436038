// Cancellation. The thread that cancels tells every node, so a cancellation point reads only
// private memory until something has been cancelled.
#pragma once

#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// One taskgroup, in shared memory. It exists only if OMP_CANCELLATION is set.
struct CancelScope {
  CancelScope* outer;
  std::uint64_t cancelled;
};

bool region_cancelled(const Member& me);
/// Whether a task of this team, in this taskgroup, need not run.
bool tasks_cancelled(const Member& me, const CancelScope* scope);

}  // namespace edgedsm::openmp
