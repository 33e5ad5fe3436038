// Keeping a node within its memory: dropping copies, and spilling homes to nodes that have room.
#pragma once

#include <string>

#include "heap/renewal.hpp"

namespace edgedsm {

/// One node spills at a time. It takes every node's `SpillLock`, node 0's first, and the answers
/// tell it how much room each has. A node has room as long as its homes leave some over for copies.
class Evictor {
 public:
  Evictor(const HeapParts& parts, Renewal& renewal);

  /// Evicts until the node has room again, or nothing more can go. It ends the job if the node's
  /// homes do not fit, and no other node has room for them. One thread of a node calls it. Waits.
  void make_room();

 private:
  struct Order;
  /// A node's answer, in pages. The fields are wide enough for the largest heap.
  struct Holdings {
    /// It has granted its lock.
    std::uint64_t is_held : 1;
    /// It must evict before it takes more.
    std::uint64_t is_over : 1;
    /// It lets no spill begin any more, since the job is ending.
    std::uint64_t is_ending : 1;
    std::uint64_t homes : 30;
    /// How many homes it may be given in all.
    std::uint64_t capacity : 30;
  };
  enum class Outcome : std::uint8_t { moved, busy, no_room };

  std::size_t homes_in(const MemoryUse& use) const;
  Holdings hold();
  /// Returns whether it has all the locks. `release_all` must follow in any case.
  bool hold_all();
  void release_all();
  Outcome spill(std::vector<Page>& pages);
  /// Returns how many of the pages it has moved.
  std::size_t move(std::span<const Page> pages, NodeId new_home);
  [[noreturn]] void fail_for_memory() const;

  HeapParts parts_;
  Messenger& messenger_ = parts_.messenger;
  Renewal& renewal_;
  Counter& pages_spilled_ = messenger_.probe().counter("pages_spilled");
  std::vector<Holdings> nodes_;
  std::vector<Page> victims_;
};

}  // namespace edgedsm
