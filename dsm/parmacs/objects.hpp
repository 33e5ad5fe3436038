// The lock, condition and barrier behind a pause flag or a loop, whose own bytes hold its value.
// The DSM and the native runtime each define these.
#pragma once

#include "edgedsm/edgedsm.h"

namespace edgedsm::parmacs {

edsm_lock_t* lock_of(long* variable);
edsm_cond_t* condition_of(long* variable);
edsm_barrier_t* barrier_of(long* variable);

}  // namespace edgedsm::parmacs
