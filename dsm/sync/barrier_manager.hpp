// The barrier of threads that are not known beforehand: one node counts them as they arrive.
#pragma once

#include <bit>

#include "sync/teams.hpp"
#include "sync/wait_queues.hpp"

namespace edgedsm {

/// If the threads that meet turn out to be all the job's workers that can run, and every node has
/// some, the manager gives them a roster. They then meet as a team does, without the manager.
class BarrierManager {
 public:
  BarrierManager(Messenger& messenger, Teams& teams);

  struct Answer {
    /// True for exactly one of the threads.
    std::uint64_t chosen : 1;
    std::uint64_t size : 11;
    std::uint64_t share : 11;
    /// Zero if there is no roster.
    std::uint64_t era : 41;
  };

  /// Releases, and tells the manager. `call` is done once all have arrived, and the caller must
  /// then acquire. A thread that `works` while it waits may start workers, so it gets no roster.
  void arrive(std::uintptr_t barrier, int workers, bool works, Call& call);
  static Answer answer_to(const Call& call) { return std::bit_cast<Answer>(call.value.load()); }

 private:
  struct Arrival;

  void count(const Arrival& arrival);

  Messenger& messenger_;
  Teams& teams_;
  Mutex mutex_;
  WaitQueues arrivals_;
  /// A thread that is no worker has come to a barrier here. Counting the workers then no longer
  /// tells whether all of them have arrived.
  bool has_seen_other_threads_ = false;
};

}  // namespace edgedsm
