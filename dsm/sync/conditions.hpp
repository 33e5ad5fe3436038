// Condition variables. Each has a manager, which keeps its waiters in order.
#pragma once

#include "sync/locks.hpp"
#include "sync/wait_queues.hpp"

namespace edgedsm {

class Conditions {
 public:
  Conditions(Messenger& messenger, Locks& locks);

  void wait(std::uintptr_t condition, std::uintptr_t lock);
  void signal(std::uintptr_t condition, bool all);

 private:
  void announce_waits();

  Messenger& messenger_;
  Locks& locks_;
  Counter& waits_;
  Counter& signals_spared_;
  Mutex mutex_;
  WaitQueues waiters_;
};

}  // namespace edgedsm
