// Tells virtual time what a worker's time counts as on the critical path. A stretch away from the
// program's own code has one label, that of the activity which began it.
#pragma once

#include <cstdint>

#include "base/records/records.hpp"
#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// The calling worker goes from one activity to another, `trap_ns` after a trap that led to it.
void label_activity(Activity from, Activity to, std::int64_t trap_ns);
/// Names the stretch after the lock, the barrier or the address of its first event.
void label_event(Event event, std::uintptr_t object);

}  // namespace edgedsm
