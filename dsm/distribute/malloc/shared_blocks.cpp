#include "malloc/shared_blocks.hpp"

#include <cerrno>
#include <cstring>

#include "edgedsm/edgedsm.h"
#include "malloc/block_cache.hpp"

namespace edgedsm::distribute {
namespace {

/// Beyond this, `calloc` takes new pages and leaves them untouched, as the C library's does.
constexpr std::size_t most_cleared_bytes = std::size_t{32} << 20;

std::size_t most_cached_bytes(const Runtime& runtime) {
  std::size_t bytes =
      std::min(std::size_t{256} << 20, runtime.tuning.heap_bytes / 8 / this_node.nodes);
  // Each node may have copies of what the others keep.
  if (runtime.settings.memory != 0)
    bytes = std::min<std::size_t>(bytes, runtime.settings.memory / 8 / this_node.nodes);
  return bytes;
}

BlockCache& block_cache(Runtime& runtime) {
  static BlockCache& cache = *new BlockCache(runtime.allocator, most_cached_bytes(runtime));
  return cache;
}

/// Null if the thread does without.
ThreadCache* own_cache(const Runtime& runtime) {
  // A worker's thread lasts as long as the process. Any other would take its blocks with it.
  if (thread_cache == nullptr && this_worker != nullptr && !runtime.instruments.sharing &&
      !runtime.instruments.names) {
    thread_cache = new ThreadCache;
  }
  return thread_cache;
}

std::byte* take_small(Runtime& runtime, std::size_t size_class) {
  std::size_t offset = 0;
  if (ThreadCache* const cache = own_cache(runtime)) {
    if ((*cache)[size_class].empty()) cache->refill(runtime.allocator, size_class);
    if ((*cache)[size_class].empty()) return nullptr;
    offset = (*cache)[size_class].pop();
  } else if (runtime.allocator.allocate_small(size_class, {&offset, 1}) == 0) {
    return nullptr;
  }
  return &runtime.allocator.heap()[offset];
}

struct Taken {
  /// Empty if there is no room.
  Bytes block;
  bool zeroed;
};

Taken take_block(Runtime& runtime, std::size_t bytes, std::size_t alignment, Contents contents) {
  Allocator& allocator = runtime.allocator;
  if (std::max(bytes, alignment) <= most_small_bytes && contents != Contents::new_pages) {
    // A slab starts on a page, so its blocks are aligned to whatever divides their size.
    std::size_t size_class = size_class_of(bytes);
    while (bytes_of_class(size_class) % alignment != 0) ++size_class;
    std::byte* const block = take_small(runtime, size_class);
    return {{block, block != nullptr ? bytes_of_class(size_class) : 0}, false};
  }
  const bool may_be_used =
      contents == Contents::any || (contents == Contents::zeros && bytes <= most_cleared_bytes);
  if (may_be_used && alignment <= allocator.page_bytes()) {
    if (const Bytes block = block_cache(runtime).take(bytes); !block.empty()) return {block, false};
  }
  return {allocator.allocate_large(bytes, alignment, "", EDSM_FIRST_TOUCH), true};
}

void give_back_caches(Runtime& runtime) {
  block_cache(runtime).clear();
  if (thread_cache != nullptr) thread_cache->clear(runtime.allocator);
}

/// Waiting in the runtime changes `errno`, and a call that succeeds must not.
auto keeping_errno(const auto& step) {
  return in_runtime([step](Runtime& runtime) {
    struct Restore {
      int earlier = errno;
      ~Restore() { errno = earlier; }
    } const restore;
    return step(runtime);
  });
}

}  // namespace

void* allocate_slowly(std::size_t bytes, std::size_t alignment, Contents contents) {
  const auto [block, zeroed] = keeping_errno([=](Runtime& runtime) {
    Taken taken = take_block(runtime, bytes, alignment, contents);
    if (taken.block.empty()) {
      give_back_caches(runtime);
      taken = take_block(runtime, bytes, alignment, contents);
    }
    if (taken.block.empty()) return taken;
    if (runtime.instruments.sharing)
      runtime.instruments.sharing->names().malloced(taken.block.data(), bytes);
    if (runtime.instruments.names) runtime.instruments.names->malloced(taken.block.data(), bytes);
    return taken;
  });
  if (block.empty()) {
    errno = ENOMEM;
    return nullptr;
  }
  if (contents != Contents::any && !zeroed)
    std::memset(block.data(), 0, contents == Contents::new_pages ? block.size() : bytes);
  return block.data();
}

void free_slowly(void* block) {
  keeping_errno([block](Runtime& runtime) {
    Allocator& allocator = runtime.allocator;
    const std::size_t offset = heap_offset_of(block);
    const std::optional<std::size_t> size_class = allocator.size_class_at(offset);
    if (ThreadCache* const cache = size_class ? own_cache(runtime) : nullptr) {
      ThreadCache::Stack& stack = (*cache)[*size_class];
      if (!stack.empty() && stack.top() == offset) fail_with("double free of {}", block);
      if (stack.full()) cache->spill(allocator, *size_class);
      return stack.push(offset);
    }
    const Allocator::Size size = allocator.size_of(block);
    // A cached block would keep its locks in every node's tables.
    size.small || runtime.lock_sweeper.would_shrink_without(reinterpret_cast<std::uintptr_t>(block),
                                                            size.bytes)
        ? allocator.free(block)
        : block_cache(runtime).keep({static_cast<std::byte*>(block), size.bytes});
  });
}

std::size_t usable_bytes(const void* block) {
  if (const auto size_class = this_node.runtime->allocator.size_class_at(heap_offset_of(block)))
    return bytes_of_class(*size_class);
  return keeping_errno(
      [block](Runtime& runtime) { return runtime.allocator.size_of(block).bytes; });
}

}  // namespace edgedsm::distribute
