// The lock under critical sections and OpenMP's locks.
//
// Across nodes it is the DSM's, which is known by address and never touched. In a job of one node
// it is the word itself, which any thread may take as soon as it is free: the DSM's serves its
// waiters in order, and under contention that costs a wake-up for each turn.
#pragma once

#include <atomic>
#include <cstdint>

namespace edgedsm::openmp {

/// Free when it is zero.
class LockWord {
 public:
  void lock();
  bool try_lock();
  void unlock();
  /// Makes it free, whatever was here before.
  void reset();
  void destroy();

 private:
  enum State : std::uint32_t { vacant, held, awaited };

  void wait_in_one_node();

  std::atomic<State> state_;
};

/// These two have the same address on every node.
LockWord& unnamed_critical();
LockWord& atomic_fallback();

}  // namespace edgedsm::openmp
