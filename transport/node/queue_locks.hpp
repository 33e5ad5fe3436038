// Distributed queue locks, served inside the engine.
//
// A lock's manager knows only the last node in the queue. It forwards each request to that node,
// which passes the token straight to the one that asked.
#pragma once

#include "node/lock_table.hpp"
#include "node/peers.hpp"

namespace multiedge {

class QueueLocks {
 public:
  QueueLocks(Pool& pool, Peers& peers, const LockEvents& events)
      : peers_(peers), events_(events), table_(pool) {}

  // This node's own steps. Each calls `issue`, and takes effect if that returns an operation.

  template <class Issue>
  Handle join(LockId lock, const Issue& issue) {
    const std::lock_guard guard(mutex_);
    Entry& entry = table_.find_or_add(lock);
    if (entry.stage != Stage::absent) return {lock.manager, Status::bad_argument};
    const Handle handle = issue();
    if (handle.refusal == Status::ok) entry.stage = Stage::queued;
    return handle;
  }
  template <class Issue>
  Handle pass(LockId lock, const Issue& issue) {
    const std::lock_guard guard(mutex_);
    Entry* entry = table_.find(lock);
    if (entry == nullptr || entry->stage != Stage::holding || !entry->next) {
      return {lock.manager, Status::bad_argument};
    }
    const Handle handle = issue(*entry->next);
    if (handle.refusal == Status::ok) leave(*entry);
    return handle;
  }

  /// These are `Endpoint::withdraw_lock` and `Endpoint::drop_lock`.
  bool withdraw(std::uint64_t key, NodeId holder);
  bool drop(LockId lock);

  // Steps of peers.

  void on_request(std::uint64_t key, NodeId by);
  void on_forward(LockId lock, NodeId by);
  /// False if this node has not asked for the lock.
  bool on_grant(LockId lock, NodeId from, ConstBytes payload);

 private:
  using Entry = LockTable::Entry;
  using Stage = LockTable::Stage;

  void leave(Entry& entry);

  Peers& peers_;
  const LockEvents& events_;
  std::mutex mutex_;
  LockTable table_;
};

}  // namespace multiedge
