#include "node/queue_locks.hpp"

#include "core/invariant.hpp"

namespace multiedge {

bool QueueLocks::withdraw(std::uint64_t key, NodeId holder) {
  const std::lock_guard guard(mutex_);
  Entry* entry = table_.find({peers_.self(), key});
  if (entry == nullptr || entry->last != holder) return false;
  entry->last.reset();
  if (entry->stage == Stage::absent) table_.erase(*entry);
  return true;
}

bool QueueLocks::drop(LockId lock) {
  const std::lock_guard guard(mutex_);
  Entry* entry = table_.find(lock);
  if (entry == nullptr || entry->stage != Stage::holding || entry->next) return false;
  leave(*entry);
  return true;
}

void QueueLocks::on_request(std::uint64_t key, NodeId by) {
  const std::lock_guard guard(mutex_);
  const std::optional<NodeId> last =
      std::exchange(table_.find_or_add({peers_.self(), key}).last, by);
  const wire::Record record{last ? wire::Verb::lock_forward : wire::Verb::lock_first_grant,
                            static_cast<std::uint8_t>(by), 0, 0, key};
  peers_.update(peers_[last.value_or(by)], [&](Connection& to) { to.reply(record); });
}

void QueueLocks::on_forward(LockId lock, NodeId by) {
  {
    const std::lock_guard guard(mutex_);
    Entry* entry = table_.find(lock);
    if (entry == nullptr || entry->stage == Stage::absent || entry->next) return;
    entry->next = by;
    if (entry->stage != Stage::holding) return;
  }
  events_.wanted(lock, by);
}

bool QueueLocks::on_grant(LockId lock, NodeId from, ConstBytes payload) {
  std::unique_lock guard(mutex_);
  Entry* entry = table_.find(lock);
  if (entry == nullptr || entry->stage != Stage::queued) return false;
  entry->stage = Stage::being_granted;
  guard.unlock();
  events_.granted(lock, from, payload);
  guard.lock();
  entry = table_.find(lock);
  invariant(entry->stage == Stage::being_granted, "a token stays until its grant is announced");
  entry->stage = Stage::holding;
  const std::optional<NodeId> next = entry->next;
  guard.unlock();
  if (next) events_.wanted(lock, *next);
  return true;
}

void QueueLocks::leave(Entry& entry) {
  entry.stage = Stage::absent;
  entry.next.reset();
  if (!entry.last) table_.erase(entry);
}

}  // namespace multiedge
