// Counting semaphores, for `edgedsm.h` and for POSIX.
#pragma once

#include "base/program_view.hpp"
#include "sync/conditions.hpp"

namespace edgedsm {

/// A semaphore's count is its first eight bytes, so that zeroing it resets it. Its address names
/// both the lock on the count and the condition that waiters sleep on.
class Semaphores {
 public:
  Semaphores(Waiter& waiter, ProgramView& memory, Locks& locks, Conditions& conditions)
      : waiter_(waiter), memory_(memory), locks_(locks), conditions_(conditions) {}

  /// False if the count is `most` already.
  bool post(std::uintptr_t semaphore, std::uint64_t most = UINT64_MAX);
  /// False if `time` has passed with no post to take.
  bool wait(std::uintptr_t semaphore, std::optional<Duration> time = std::nullopt);
  std::uint64_t count(std::uintptr_t semaphore);

 private:
  Waiter& waiter_;
  ProgramView& memory_;
  Locks& locks_;
  Conditions& conditions_;
};

}  // namespace edgedsm
