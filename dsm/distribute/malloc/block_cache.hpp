// A node's freed large blocks, kept for a program that allocates the same temporaries every step.
#pragma once

#include <mutex>
#include <vector>

#include "heap/allocator.hpp"

namespace edgedsm::distribute {

/// To the heap these blocks are still in use, so they keep their homes, copies and memory. The node
/// that freed one has seen all writes to it, and so may use it again with no acquire.
class BlockCache {
 public:
  BlockCache(Allocator& allocator, std::size_t most_bytes)
      : allocator_(allocator), most_bytes_(most_bytes) {}

  /// Empty unless there is a block of this size, or up to an eighth larger.
  Bytes take(std::size_t bytes);
  /// Frees the oldest blocks to make room, or this one if it is too large.
  void keep(Bytes block);
  void clear() { shed(0); }

 private:
  static constexpr std::size_t most_blocks = 256;

  void shed(std::size_t bytes_left);

  Allocator& allocator_;
  std::size_t most_bytes_;
  std::mutex mutex_;
  /// The oldest first.
  std::vector<Bytes> blocks_;
  std::size_t bytes_ = 0;
};

}  // namespace edgedsm::distribute
