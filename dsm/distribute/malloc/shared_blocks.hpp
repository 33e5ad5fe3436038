// Shared memory for malloc and its kin. Every call may be made on either stack.
#pragma once

#include "core/core.hpp"
#include "malloc/thread_cache.hpp"
#include "runtime/runtime.hpp"

#pragma GCC visibility push(hidden)
namespace edgedsm::distribute {

/// Made at the thread's first small block. Null for good if blocks are being named.
inline constinit thread_local ThreadCache* thread_cache = nullptr;

inline constexpr std::size_t system_page_bytes = 4096;
inline constexpr std::size_t most_small_bytes = bytes_of_class(size_classes - 1) - 1;

/// Shared stacks can lie anywhere in the heap, so their range is the heap's.
inline std::size_t heap_offset_of(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) - shared_stacks.begin;
}
inline bool is_in_heap(const void* address) {
  return heap_offset_of(address) < shared_stacks.bytes;
}

enum class Contents : std::uint8_t {
  any,
  zeros,
  /// Zeros, on pages of their own that nobody has touched.
  new_pages,
};
/// Null, with `errno` set, if the heap is full. `alignment` is a power of two.
void* allocate_slowly(std::size_t bytes, std::size_t alignment, Contents contents);
void free_slowly(void* block);
std::size_t usable_bytes(const void* block);

inline void* allocate_shared(std::size_t bytes) {
  if (bytes <= most_small_bytes && thread_cache != nullptr) [[likely]] {
    ThreadCache::Stack& stack = (*thread_cache)[size_class_of(bytes)];
    if (!stack.empty()) [[likely]]
      return reinterpret_cast<void*>(shared_stacks.begin + stack.pop());
  }
  return allocate_slowly(bytes, 1, Contents::any);
}

inline void free_shared(void* block) {
  const std::size_t offset = heap_offset_of(block);
  const std::optional<std::size_t> size_class = this_node.runtime->allocator.size_class_at(offset);
  if (size_class && thread_cache != nullptr) [[likely]] {
    ThreadCache::Stack& stack = (*thread_cache)[*size_class];
    if (!stack.full() && (stack.empty() || stack.top() != offset)) [[likely]]
      return stack.push(offset);
  }
  free_slowly(block);
}

}  // namespace edgedsm::distribute
#pragma GCC visibility pop
