#include "node/queue_locks.hpp"

#include "core/invariant.hpp"

namespace multiedge {

QueueLocks::~QueueLocks() {
  for (Leaf* leaf : leaves_) {
    if (leaf == nullptr) continue;
    for (Entry* entry : *leaf) {
      while (entry != nullptr) pool_.destroy(std::exchange(entry, entry->chain));
    }
    pool_.destroy(leaf);
  }
}

void QueueLocks::on_request(std::uint64_t key, NodeId by) {
  const std::lock_guard guard(mutex_);
  const std::optional<NodeId> last = std::exchange(find_or_add({peers_.self(), key}).last, by);
  const wire::Record record{last ? wire::Verb::lock_forward : wire::Verb::lock_first_grant,
                            static_cast<std::uint8_t>(by), 0, 0, key};
  peers_.update(peers_[last.value_or(by)], [&](Connection& to) { to.reply(record); });
}

void QueueLocks::on_forward(LockId lock, NodeId by) {
  {
    const std::lock_guard guard(mutex_);
    Entry* entry = find(lock);
    if (entry == nullptr || entry->stage == Stage::absent || entry->next) return;
    entry->next = by;
    if (entry->stage != Stage::holding) return;
  }
  events_.wanted(lock, by);
}

bool QueueLocks::on_grant(LockId lock, NodeId from, ConstBytes payload) {
  std::unique_lock guard(mutex_);
  Entry* entry = find(lock);
  if (entry == nullptr || entry->stage != Stage::queued) return false;
  entry->stage = Stage::being_granted;
  guard.unlock();
  events_.granted(lock, from, payload);
  guard.lock();
  invariant(entry->stage == Stage::being_granted, "a token stays until its grant is announced");
  entry->stage = Stage::holding;
  const std::optional<NodeId> next = entry->next;
  guard.unlock();
  if (next) events_.wanted(lock, *next);
  return true;
}

QueueLocks::Entry*& QueueLocks::place_of(LockId lock) {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const std::uint64_t hash = (lock.key + (index(lock.manager) << 40)) * golden_ratio;
  Leaf*& leaf = leaves_[hash >> 56];
  if (leaf == nullptr) leaf = pool_.make<Leaf>();
  Entry** place = &(*leaf)[hash >> 48 & 0xFF];
  while (*place != nullptr &&
         ((*place)->lock.key != lock.key || (*place)->lock.manager != lock.manager)) {
    place = &(*place)->chain;
  }
  return *place;
}

QueueLocks::Entry& QueueLocks::find_or_add(LockId lock) {
  Entry*& entry = place_of(lock);
  if (entry == nullptr) entry = pool_.make<Entry>(nullptr, lock);
  return *entry;
}

void QueueLocks::leave(Entry& entry) {
  entry.stage = Stage::absent;
  entry.next.reset();
  if (entry.last) return;
  place_of(entry.lock) = entry.chain;
  pool_.destroy(&entry);
}

}  // namespace multiedge
