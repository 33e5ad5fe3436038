// One worker's supply of tree nodes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

#include "edgedsm/edgedsm.hpp"

namespace particles {

/// The pool is private to a worker, and what it hands out is shared. That worker touches the memory
/// first, and so is its home. Every step reuses it.
template <class Item>
class Pool {
 public:
  /// Grows by `chunk_items` at a time. `name` must outlive the pool.
  Pool(std::size_t chunk_items, const char* name)
      : chunk_items_(std::max(chunk_items, least_chunk_bytes / sizeof(Item))), name_(name) {}
  /// No worker may still be using the items.
  ~Pool() {
    for (const std::span<Item> chunk : chunks_) edsm_free(static_cast<void*>(chunk.data()));
  }
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;

  /// Room for `count` adjacent items, not initialised.
  Item* take(std::size_t count = 1) {
    while (spare_.size() < count) {
      if (chunks_used_ == chunks_.size()) {
        const std::size_t items = std::max(chunk_items_, count);
        chunks_.emplace_back(edgedsm::allocate<Item>(items, name_), items);
      }
      spare_ = chunks_[chunks_used_++];
    }
    Item* taken = spare_.data();
    spare_ = spare_.subspan(count);
    return taken;
  }

  /// Takes every item back.
  void reset() {
    chunks_used_ = 0;
    spare_ = {};
  }

 private:
  /// Whole pages, so that no two workers' pools share one.
  static constexpr std::size_t least_chunk_bytes = std::size_t{64} << 10;

  std::size_t chunk_items_;
  const char* name_;
  std::vector<std::span<Item>> chunks_;
  std::size_t chunks_used_ = 0;
  std::span<Item> spare_;
};

}  // namespace particles
