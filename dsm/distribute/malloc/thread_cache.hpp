// A thread's free small blocks. The books are private, so using them takes no lock and no fault.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "heap/allocator.hpp"

namespace edgedsm::distribute {

/// A stack for each size class, of blocks from this node's slabs, by their offset in the heap.
class ThreadCache {
 public:
  class Stack {
   public:
    bool empty() const { return count_ == 0; }
    bool full() const { return count_ == capacity_; }
    std::size_t top() const { return offsets_[count_ - 1]; }
    std::size_t pop() { return offsets_[--count_]; }
    void push(std::size_t offset) { offsets_[count_++] = offset; }

   private:
    friend ThreadCache;
    std::uint32_t count_ = 0;
    std::uint32_t capacity_ = 0;
    std::array<std::size_t, 127> offsets_{};
  };

  ThreadCache();
  Stack& operator[](std::size_t size_class) { return stacks_[size_class]; }

  // These run in the runtime.
  /// Fills an empty stack by up to a half. It stays empty if the heap is full.
  void refill(Allocator& allocator, std::size_t size_class);
  /// Gives back the older half of a stack.
  void spill(Allocator& allocator, std::size_t size_class);
  void clear(Allocator& allocator);

 private:
  std::array<Stack, size_classes> stacks_;
};

}  // namespace edgedsm::distribute
