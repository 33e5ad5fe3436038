// Condition variables. Each has a manager, which keeps its waiters in order.
#pragma once

#include "sync/locks.hpp"
#include "sync/wait_queues.hpp"

namespace edgedsm {

class Conditions {
 public:
  Conditions(Messenger& messenger, Locks& locks);

  void wait(std::uintptr_t condition, std::uintptr_t lock);
  /// False if `time` passed with no signal. Either way the caller holds the lock again.
  bool wait_for(std::uintptr_t condition, std::uintptr_t lock, std::optional<Duration> time);
  void signal(std::uintptr_t condition, bool all);

 private:
  bool sleep(std::uintptr_t condition, Call& woken, std::optional<Duration> time);
  void announce_waits();

  Messenger& messenger_;
  Locks& locks_;
  Counter& waits_;
  Counter& signals_spared_;
  Mutex mutex_;
  WaitQueues waiters_;
};

}  // namespace edgedsm
