// One node's books on its small blocks, in its private memory.
#pragma once

#include <atomic>
#include <list>
#include <map>

#include "heap/block.hpp"
#include "heap/size_class.hpp"

namespace edgedsm {

/// Blocks are known by their offset in the heap. One that another node has freed is *returned*: it
/// may be used again only once this node has acquired what that node released. Returns are
/// numbered.
///
/// The caller has a mutex for all but `size_class_at`. Those that a callback may use say so.
class Slabs {
 public:
  Slabs(Page first_of_heap, std::size_t pages, std::size_t page_bytes);

  /// Empty unless the offset is in one of this node's slabs.
  std::optional<std::size_t> size_class_at(std::size_t offset) const {
    // Whoever holds a block has synchronised with the thread that made its slab.
    const std::size_t mark = class_marks_[offset >> page_shift_].load(std::memory_order_relaxed);
    return mark == 0 ? std::nullopt : std::optional(mark - 1);
  }

  void add(PageRun run, std::size_t size_class);
  /// Fills the front of `offsets`, and returns how many it found.
  std::size_t take(std::size_t size_class, std::span<std::size_t> offsets);
  /// These two say what is wrong with the offset, if anything is. A callback may use the second.
  enum class Fault : std::uint8_t { none, no_block, not_in_use };
  Fault free(std::size_t offset);
  Fault note_return(std::size_t offset, std::uint64_t number);
  bool has_returns(std::size_t size_class) const;
  /// Makes usable what the returns up to `number` have brought.
  void accept_returns(std::size_t size_class, std::uint64_t number);
  /// Gives up the slab that has been empty for longest, if more than `keep` are. For callbacks too.
  std::optional<PageRun> shed(std::size_t keep);

  void name(std::size_t offset, const BlockName& name);
  /// Null unless a block with a name starts there. For callbacks too.
  const BlockName* name_at(std::size_t offset) const;

 private:
  class Bits {
   public:
    static constexpr std::size_t capacity = 4096;
    std::size_t count() const { return count_; }
    bool test(std::size_t bit) const { return (words_[bit / 64] >> bit % 64 & 1) != 0; }
    void set(std::size_t bit);
    /// Clears the lowest, of which there must be one.
    std::size_t take();

   private:
    std::array<std::uint64_t, capacity / 64> words_{};
    std::size_t count_ = 0;
    /// No word before this one has a bit.
    std::size_t lowest_word_ = 0;
  };
  struct Slab;
  using List = std::list<Slab>;
  struct Slab {
    PageRun run;
    std::size_t offset;
    std::size_t size_class;
    std::uint32_t block_bytes;
    std::uint32_t blocks;
    std::uint64_t last_return;
    List* list;
    List::iterator place;
    std::map<std::size_t, BlockName> names;
    Bits free;
    Bits returned;
  };

  Fault put(std::size_t offset, Bits Slab::* set);
  /// Puts the slab in the list that its state calls for.
  void file(Slab& slab);
  void mark_pages(const Slab& slab, Slab* with);

  Page first_of_heap_;
  unsigned page_shift_;
  /// For each page of the heap, its slab; and its size class plus one, which is quicker to read.
  LazyArray<Slab*> slabs_;
  LazyArray<std::atomic<std::uint8_t>> class_marks_;
  /// Slabs with blocks in use: those that have free ones, those that have only returned ones, and
  /// the others.
  std::array<List, size_classes> usable_;
  std::array<List, size_classes> awaiting_;
  List full_;
  /// The oldest first.
  List empty_;
  /// Records without a slab, since a callback must not free them.
  List spare_;
};

}  // namespace edgedsm
