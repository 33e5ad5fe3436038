// A node's small blocks. They cost a message only for each slab, and when another node frees them.
#pragma once

#include <vector>

#include "heap/page_heap.hpp"
#include "heap/slabs.hpp"

namespace edgedsm {

/// A block that is freed away from its owner goes back in a batch, after a release. The owner
/// acquires before it uses the block again, so that no old diff can land on the new contents.
///
/// Blocks are known by their offset in the heap. Every call but `size_class_at` may wait.
class Arena {
 public:
  Arena(const HeapParts& parts, Answers& answers, PageHeap& pages);

  /// Empty unless the offset is in one of this node's slabs.
  std::optional<std::size_t> size_class_at(std::size_t offset) const {
    return slabs_.size_class_at(offset);
  }
  /// Fills the front of `offsets`. Returns how many it found, which is zero if the heap is full.
  std::size_t allocate(std::size_t size_class, std::span<std::size_t> offsets);
  void free_own(std::span<const std::size_t> offsets);
  void free_others(NodeId owner, std::size_t offset);
  /// Gives back every empty slab, and every block of another node's.
  void trim();

  void name(std::size_t offset, const BlockName& name);
  BlockName name_at(NodeId owner, std::size_t offset);

 private:
  struct Request;
  struct Parting {
    NodeId owner;
    std::size_t offset;
  };

  std::uint32_t slab_pages(std::size_t size_class) const;
  /// Returns whether there were any.
  bool accept_returns(std::size_t size_class);
  void shed(std::size_t keep);
  void send_back(std::vector<Parting> blocks);
  void serve(const Request& request, ConstBytes body);
  void check(Slabs::Fault fault, std::size_t offset) const;

  Messenger& messenger_;
  const Tuning& tuning_;
  Answers& answers_;
  PageHeap& pages_;
  std::uintptr_t heap_address_;
  std::size_t page_bytes_;
  Counter& blocks_returned_;
  Mutex mutex_;
  Slabs slabs_;
  /// How many batches have come, each after its stamp.
  std::uint64_t returns_ = 0;
  std::vector<Parting> outbox_;
  /// It doubles from one, so that a program that frees few blocks hears of a mistake at once.
  std::size_t batch_blocks_ = 1;
};

}  // namespace edgedsm
