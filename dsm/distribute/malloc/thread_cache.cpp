#include "malloc/thread_cache.hpp"

namespace edgedsm::distribute {

ThreadCache::ThreadCache() {
  constexpr std::size_t stack_bytes = 32 << 10;
  for (std::size_t size_class = 0; size_class < size_classes; ++size_class) {
    Stack& stack = stacks_[size_class];
    stack.capacity_ = std::min(stack.offsets_.size(), stack_bytes / bytes_of_class(size_class));
  }
}

void ThreadCache::refill(Allocator& allocator, std::size_t size_class) {
  Stack& stack = stacks_[size_class];
  const std::span offsets(stack.offsets_);
  stack.count_ = allocator.allocate_small(size_class, offsets.first(stack.capacity_ / 2));
  // Blocks that are allocated in a row then lie in a row, which is how pages are fetched ahead.
  std::ranges::reverse(offsets.first(stack.count_));
}

void ThreadCache::spill(Allocator& allocator, std::size_t size_class) {
  Stack& stack = stacks_[size_class];
  const std::span held = std::span(stack.offsets_).first(stack.count_);
  const std::size_t older = held.size() / 2;
  allocator.free_small(held.first(older));
  std::ranges::copy(held.subspan(older), held.begin());
  stack.count_ -= older;
}

void ThreadCache::clear(Allocator& allocator) {
  for (Stack& stack : stacks_)
    allocator.free_small(std::span(stack.offsets_).first(std::exchange(stack.count_, 0)));
}

}  // namespace edgedsm::distribute
