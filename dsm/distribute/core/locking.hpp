// The DSM's locks, from the program's side. The change of stacks and the guards of `in_runtime`
// would cost more than a lock that nobody else wants, so that case does without them.
#pragma once

#include "core/core.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

/// In virtual time every step must wait for its turn, which needs the private stack.
inline bool may_act_at_once() { return !multiedge::virtual_time::is_on(); }

inline bool lock_at_once(std::uintptr_t key) {
  const Uninterrupted uninterrupted;
  return may_act_at_once() && this_node.runtime->locks.lock_at_once(key);
}
inline bool unlock_at_once(std::uintptr_t key) {
  const Uninterrupted uninterrupted;
  return may_act_at_once() && this_node.runtime->locks.unlock_at_once(key);
}

inline void take_lock(std::uintptr_t key) {
  if (!lock_at_once(key)) in_runtime([key](Runtime& runtime) { runtime.locks.lock(key); });
}
inline void free_lock(std::uintptr_t key) {
  if (!unlock_at_once(key)) in_runtime([key](Runtime& runtime) { runtime.locks.unlock(key); });
}

}  // namespace edgedsm::distribute
