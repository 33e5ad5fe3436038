#include "malloc/block_cache.hpp"

#include <algorithm>

namespace edgedsm::distribute {

Bytes BlockCache::take(std::size_t bytes) {
  if (bytes > most_bytes_) return {};
  const std::size_t least = round_up(bytes, allocator_.page_bytes());
  const std::scoped_lock lock(mutex_);
  // Of equal blocks the lowest, so that each temporary gets the pages that it had the step before,
  // in whatever order they were freed. One that is too small wraps round to the largest waste.
  const auto best = std::ranges::min_element(
      blocks_, {}, [&](Bytes block) { return std::pair(block.size() - least, block.data()); });
  if (best == blocks_.end() || best->size() - least > least / 8) return {};
  const Bytes block = *best;
  blocks_.erase(best);
  bytes_ -= block.size();
  return block;
}

void BlockCache::keep(Bytes block) {
  if (block.size() > most_bytes_ / 2) return allocator_.free(block.data());
  {
    const std::scoped_lock lock(mutex_);
    if (std::ranges::count(blocks_, block.data(), &Bytes::data) != 0)
      fail_with("double free of {}", static_cast<void*>(block.data()));
    blocks_.push_back(block);
    bytes_ += block.size();
  }
  shed(most_bytes_);
}

void BlockCache::shed(std::size_t bytes_left) {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (bytes_ <= bytes_left && blocks_.size() <= most_blocks) return;
    const Bytes oldest = blocks_.front();
    blocks_.erase(blocks_.begin());
    bytes_ -= oldest.size();
    lock.unlock();
    allocator_.free(oldest.data());
  }
}

}  // namespace edgedsm::distribute
