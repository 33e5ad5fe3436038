// The shared heap: large blocks from the heap of pages, and small ones from each node's arena.
#pragma once

#include <string>

#include "heap/arena.hpp"

namespace edgedsm {

/// Any thread may call it, but no callback.
class Allocator {
 public:
  /// The address space that the heap needs.
  static std::size_t address_bytes(const Tuning& tuning);

  explicit Allocator(const HeapParts& parts);

  /// Ends the job if there is no room.
  void* allocate(std::size_t bytes, const char* name, int placement);
  void free(void* block);
  /// As in "`grid` + 24"; empty if the address is in no named block.
  std::string describe(std::uintptr_t address);

  PageHeap& pages() { return pages_; }

  // The rest is for an allocator that keeps caches on top of this one.
  Bytes heap() const { return heap_; }
  std::size_t page_bytes() const { return page_bytes_; }
  /// Empty unless the offset in the heap is in one of this node's slabs. It takes no lock.
  std::optional<std::size_t> size_class_at(std::size_t offset) const {
    return arena_.size_class_at(offset);
  }
  /// Fills the front of `offsets`. Returns how many it found, which is zero if there is no room.
  std::size_t allocate_small(std::size_t size_class, std::span<std::size_t> offsets);
  /// Only for those that `size_class_at` knows.
  void free_small(std::span<const std::size_t> offsets) { arena_.free_own(offsets); }
  /// `alignment` is a power of two. The block holds zeros, and is empty if there is no room.
  Bytes allocate_large(std::size_t bytes, std::size_t alignment, std::string_view name,
                       int placement);
  struct Size {
    std::size_t bytes;
    bool small;
  };
  /// Of a block in use. Only the first question about another node's block costs a message.
  Size size_of(const void* block);
  /// Frees the whole pages in the range, in as many large blocks as it overlaps.
  void free_range(Bytes range);
  bool is_in_large_blocks(Bytes range);
  /// Makes the whole pages in the range as good as new, and gives them. They stay in use. It does
  /// nothing unless they are all in large blocks.
  Bytes renew_range(Bytes range);

 private:
  std::size_t offset_of(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) -
           reinterpret_cast<std::uintptr_t>(heap_.data());
  }
  std::size_t offset_of(Page page) const { return (page - first_page_) * page_bytes_; }
  Page page_of(std::size_t offset) const {
    return page_at(index(first_page_) + offset / page_bytes_);
  }
  /// Ends the job unless a large block starts there, or it is in a slab.
  Holding holding_of(const void* block);

  Messenger& messenger_;
  Bytes heap_;
  std::size_t page_bytes_;
  Page first_page_;
  Answers answers_;
  PageHeap pages_;
  Arena arena_;
};

}  // namespace edgedsm
