// Atomics and semaphores.
#pragma once

#include "base/atomic_operation.hpp"
#include "sync/conditions.hpp"

namespace edgedsm {

/// Unless the protocol runs it, an atomic is a plain access under a lock. So it is an acquire and a
/// release under any protocol, and plain reads see its result.
class Atomics {
 public:
  /// `protocol` may be null.
  Atomics(ProgramView& memory, Locks& locks, Conditions& conditions, AtomicProtocol* protocol)
      : memory_(memory), locks_(locks), conditions_(conditions), protocol_(protocol) {}

  /// Returns the earlier value.
  std::uint64_t perform(std::uintptr_t address, const AtomicOperation& operation);

  /// A semaphore's count is in the object, so that zeroing it resets it. Its address names both the
  /// lock on the count and the condition that waiters sleep on.
  void post(std::uintptr_t semaphore);
  void wait(std::uintptr_t semaphore);

 private:
  ProgramView& memory_;
  Locks& locks_;
  Conditions& conditions_;
  AtomicProtocol* protocol_;
};

}  // namespace edgedsm
