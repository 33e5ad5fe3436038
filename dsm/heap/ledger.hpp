// The books on the heap's pages, which node 0 keeps in its private memory.
#pragma once

#include "base/tuning.hpp"
#include "heap/block.hpp"
#include "heap/holes.hpp"

namespace edgedsm {

/// A page goes round: in a hole, in use, freed, being renewed, and in a hole again. Allocating
/// touches none of a block's pages, and so leaves their homes to whoever uses them.
///
/// It never calls malloc, so a callback may use it.
class Ledger {
 public:
  struct Entry {
    Holding holding;
    BlockName name;
    /// How much of its last page was not asked for.
    std::uint32_t spare_bytes;
  };

  /// `range` is longer than the heap's limit, which leaves room for the gaps between blocks.
  Ledger(PageRun range, const Tuning& tuning, std::size_t page_bytes);

  /// Finds pages for `wanted`, at a multiple of `alignment` pages from the start of the range.
  /// They have no homes, and hold zeros.
  std::optional<PageRun> allocate(Entry wanted, std::size_t alignment);
  /// Whether `count` pages might be found once those that are freed have been renewed.
  bool renewal_may_help(std::size_t count) const {
    return in_use_ + count <= limit_ && freed_.pages() + renewing_ != 0;
  }
  /// Null unless the page is in use.
  const Entry* find(Page page) const;
  /// `part` lies in one block. What is left before and behind it becomes a block each.
  void free(PageRun part);
  std::size_t pages_in_use() const { return in_use_; }

  /// Whether enough has been freed to be worth a renewal's messages.
  bool is_renewal_due() const { return freed_.pages() >= renewal_pages_; }
  /// As many of the freed pages as one renewal takes.
  FreedRuns begin_renewal();
  void end_renewal(const FreedRuns& freed);

 private:
  Page origin_;
  std::size_t limit_;
  std::size_t renewal_pages_;
  std::size_t most_renewal_pages_;
  Reservation room_;
  std::pmr::monotonic_buffer_resource unused_room_;
  std::pmr::unsynchronized_pool_resource books_{&unused_room_};
  std::pmr::map<Page, Entry> blocks_{&books_};
  Holes fresh_{&books_};
  Holes freed_{&books_};
  std::size_t in_use_ = 0;
  std::size_t renewing_ = 0;
};

}  // namespace edgedsm
