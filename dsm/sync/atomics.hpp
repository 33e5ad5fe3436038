// Atomics and fences.
#pragma once

#include "base/atomic_operation.hpp"
#include "coherence/homes/directory.hpp"
#include "sync/locks.hpp"
#include "sync/rights.hpp"

namespace edgedsm {

/// Unless the protocol runs it, an atomic is a plain access under a lock. So it is an acquire and a
/// release under any protocol, and plain reads see its result.
class Atomics {
 public:
  /// `protocol` may be null.
  Atomics(Messenger& messenger, ProgramView& memory, Locks& locks, Rights& rights,
          Directory& directory, AtomicProtocol* protocol);

  /// Returns the earlier value.
  std::uint64_t perform(std::uintptr_t address, const AtomicOperation& operation,
                        Ordering order = Ordering::both);
  /// Null unless the protocol runs atomics. A caller that runs one there by itself must now and
  /// then call `after_direct`, and must always do so if the atomic acquires and the node is behind.
  DirectAtomics* direct() const { return protocol_ != nullptr ? &protocol_->direct() : nullptr; }
  /// `idle_turns` is how many of the thread's atomics since the last call have changed nothing, or
  /// zero if any has changed something.
  void after_direct(Ordering order, std::size_t idle_turns);
  /// The lock that guards an object on which the protocol cannot run an atomic.
  static std::uintptr_t lock_of(std::uintptr_t address);

  /// Orders plain accesses with atomics, as C++'s fences do. It sends nothing.
  void fence(Ordering order);
  /// Orders plain accesses with each other: a release, and then an acquire of every flush that has
  /// ended on any node. Node 0 gathers their stamps.
  void flush();
  /// The flush that OpenMP implies at a lock. It sends nothing unless a real flush has come between
  /// it and this node's last one.
  void implied_flush();
  /// Whether that would do nothing now. It takes no mutex.
  bool is_flush_implied() const;

 private:
  std::uint64_t run(std::uintptr_t address, ProgramView::Place place,
                    const AtomicOperation& operation, Ordering order);
  std::optional<std::uint64_t> try_direct(std::uintptr_t address, Page page,
                                          const AtomicOperation& operation, Ordering order);
  std::uint64_t run_under_lock(std::uintptr_t address, const AtomicOperation& operation);
  /// Called at each turn of what may be a loop that waits for a plain store on another node.
  void nudge(std::size_t turns = 1);
  /// Has every other node release, and then acquires all that has been written anywhere.
  void publish_everywhere();

  Messenger& messenger_;
  ProgramView& memory_;
  Locks& locks_;
  Rights& rights_;
  Directory& directory_;
  AtomicProtocol* protocol_;
  Counter& publications_;
};

}  // namespace edgedsm
