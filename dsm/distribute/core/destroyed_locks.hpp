// Counts the locks that the program destroys, so that the nodes know when to shrink their tables.
#pragma once

#include "core/core.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::distribute {

inline void note_destroyed_lock() {
  constexpr std::size_t step = 4096;
  static constinit std::atomic<std::size_t> destroyed{0};
  if (++destroyed % step != 0) return;
  in_runtime([](Runtime& runtime) {
    if (!runtime.messenger.room().is_bounded()) return;  // the job is ending
    runtime.lock_sweeper.note_destroyed(step);
  });
}

}  // namespace edgedsm::distribute
