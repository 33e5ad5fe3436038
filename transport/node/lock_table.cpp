#include "node/lock_table.hpp"

#include <sys/mman.h>

#include <algorithm>

namespace multiedge {
namespace {

constexpr std::size_t fewest_slots = 128;

}  // namespace

// The low bits are taken, since entries that are moved in the order of the high ones would pile up.
std::size_t LockTable::first_slot(LockId lock) const {
  constexpr std::uint64_t golden_ratio = 0x9E3779B97F4A7C15;
  const std::uint64_t mixed = (lock.key + (index(lock.manager) << 40)) * golden_ratio;
  return ((mixed ^ mixed >> 32) * golden_ratio >> 32) & (slots_.size() - 1);
}

LockTable::Entry& LockTable::slot_of(LockId lock) const {
  for (std::size_t at = first_slot(lock);; at = (at + 1) & (slots_.size() - 1)) {
    Entry& entry = slots_[at];
    if (!entry.is_used || (entry.key == lock.key && entry.manager == lock.manager)) return entry;
  }
}

LockTable::Entry* LockTable::find(LockId lock) const {
  if (slots_.empty()) return nullptr;
  Entry& entry = slot_of(lock);
  return entry.is_used ? &entry : nullptr;
}

LockTable::Entry& LockTable::find_or_add(LockId lock) {
  if (4 * used_ >= 3 * slots_.size()) resize(std::max(2 * slots_.size(), fewest_slots));
  Entry& entry = slot_of(lock);
  if (!entry.is_used) {
    entry = {lock.key, lock.manager, true, Stage::absent, {}, {}};
    ++used_;
  }
  return entry;
}

// Each later entry that a search would no longer reach moves up into the gap.
void LockTable::erase(Entry& entry) {
  const std::size_t mask = slots_.size() - 1;
  auto gap = static_cast<std::size_t>(&entry - slots_.data());
  for (std::size_t at = (gap + 1) & mask; slots_[at].is_used; at = (at + 1) & mask) {
    const std::size_t steps = (at - first_slot({slots_[at].manager, slots_[at].key})) & mask;
    if (steps >= ((at - gap) & mask)) slots_[std::exchange(gap, at)] = slots_[at];
  }
  slots_[gap].is_used = false;
  if (8 * --used_ < slots_.size() && slots_.size() > fewest_slots) resize(slots_.size() / 2);
}

void LockTable::resize(std::size_t slots) {
  const std::span<Entry> old =
      std::exchange(slots_, {static_cast<Entry*>(pool_.map(slots * sizeof(Entry))), slots});
  for (const Entry& entry : old) {
    if (entry.is_used) slot_of({entry.manager, entry.key}) = entry;
  }
  unmap(old);
}

void LockTable::unmap(std::span<Entry> slots) {
  if (!slots.empty()) munmap(slots.data(), slots.size_bytes());
}

}  // namespace multiedge
