// State of this library's own that every node must see. Its statics are private to each node.
#pragma once

#include <atomic>
#include <new>

#include "core/core.hpp"
#include "edgedsm/edgedsm.h"

namespace edgedsm::distribute {

template <class State, class... Arguments>
State& make_shared_state(const char* name, Arguments... arguments) {
  return *new (edsm_alloc(sizeof(State), name, EDSM_FIRST_TOUCH)) State{arguments...};
}

/// The job's one `State`, which node 0 makes at its first use.
template <class State>
State& job_wide() {
  static constinit std::atomic<State*> known{nullptr};
  if (known == nullptr) {
    State* found = nullptr;
    on_node_zero([&] {
      static State& made = make_shared_state<State>(State::name);
      found = &made;
    });
    known = found;
  }
  return *known;
}

}  // namespace edgedsm::distribute
