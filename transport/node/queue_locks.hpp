// Distributed queue locks, served inside the engine.
//
// A lock's manager knows only the last node in the queue. It forwards each request to that node,
// which passes the token straight to the one that asked.
#pragma once

#include <optional>

#include "multiedge/endpoint.hpp"
#include "node/peers.hpp"

namespace multiedge {

class QueueLocks {
 public:
  QueueLocks(Pool& pool, Peers& peers, const LockEvents& events)
      : pool_(pool), peers_(peers), events_(events) {}
  ~QueueLocks();
  QueueLocks(const QueueLocks&) = delete;
  QueueLocks& operator=(const QueueLocks&) = delete;

  // This node's own steps. Each calls `issue`, and takes effect if that returns an operation.

  template <class Issue>
  Handle join(LockId lock, const Issue& issue) {
    const std::lock_guard guard(mutex_);
    Entry& entry = find_or_add(lock);
    if (entry.stage != Stage::absent) return {lock.manager, Status::bad_argument};
    const Handle handle = issue();
    if (handle.refusal == Status::ok) entry.stage = Stage::queued;
    return handle;
  }
  template <class Issue>
  Handle pass(LockId lock, const Issue& issue) {
    const std::lock_guard guard(mutex_);
    Entry* entry = find(lock);
    if (entry == nullptr || entry->stage != Stage::holding || !entry->next) {
      return {lock.manager, Status::bad_argument};
    }
    const Handle handle = issue(*entry->next);
    if (handle.refusal == Status::ok) leave(*entry);
    return handle;
  }

  // Steps of peers.

  void on_request(std::uint64_t key, NodeId by);
  void on_forward(LockId lock, NodeId by);
  /// False if this node has not asked for the lock.
  bool on_grant(LockId lock, NodeId from, ConstBytes payload);

 private:
  enum class Stage : std::uint8_t { absent, queued, being_granted, holding };
  struct Entry {
    Entry* chain;
    LockId lock;
    Stage stage = Stage::absent;
    std::optional<NodeId> next{};  ///< after this node
    std::optional<NodeId> last{};  ///< in the whole queue; known to the manager only
  };
  /// A hash table of 65,536 chains, in two levels so that it costs nothing until it is used.
  using Leaf = std::array<Entry*, 256>;

  Entry*& place_of(LockId lock);
  Entry* find(LockId lock) { return place_of(lock); }
  Entry& find_or_add(LockId lock);
  void leave(Entry& entry);

  Pool& pool_;
  Peers& peers_;
  const LockEvents& events_;
  std::mutex mutex_;
  std::array<Leaf*, 256> leaves_{};
};

}  // namespace multiedge
