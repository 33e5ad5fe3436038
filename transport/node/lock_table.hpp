// What a node knows of each queue lock that it holds, awaits or manages.
#pragma once

#include <optional>
#include <span>

#include "core/pool.hpp"
#include "multiedge/endpoint.hpp"

namespace multiedge {

/// A hash table with linear probing. A program may have millions of locks for a while, so the
/// table grows and shrinks, and has a mapping of its own.
class LockTable {
 public:
  enum class Stage : std::uint8_t { absent, queued, being_granted, holding };
  struct Entry {
    std::uint64_t key;
    NodeId manager;
    bool is_used;
    Stage stage;
    std::optional<NodeId> next;  ///< after this node
    std::optional<NodeId> last;  ///< in the whole queue; known to the manager only
  };

  explicit LockTable(Pool& pool) : pool_(pool) {}
  ~LockTable() { unmap(slots_); }
  LockTable(const LockTable&) = delete;
  LockTable& operator=(const LockTable&) = delete;

  /// Null if there is none. An entry stays in its place only until one is added or erased.
  Entry* find(LockId lock) const;
  Entry& find_or_add(LockId lock);
  void erase(Entry& entry);
  std::size_t size() const { return used_; }
  std::size_t bytes() const { return slots_.size_bytes(); }

 private:
  std::size_t first_slot(LockId lock) const;
  /// The lock's entry, or the free slot where it belongs.
  Entry& slot_of(LockId lock) const;
  void resize(std::size_t slots);
  static void unmap(std::span<Entry> slots);

  Pool& pool_;
  /// Their number is a power of two, or zero.
  std::span<Entry> slots_;
  std::size_t used_ = 0;
};

}  // namespace multiedge
