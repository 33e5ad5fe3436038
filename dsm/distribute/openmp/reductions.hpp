// Task reductions. Each thread has a block of private copies, which GCC's code combines.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace edgedsm::openmp {

/// GCC lays this out on the stack of the thread that begins the reduction.
class Reductions {
 public:
  struct Item {
    std::uintptr_t original;
    /// Of its copy, in a thread's block.
    std::uintptr_t offset;
    std::uintptr_t unused;
  };

  std::size_t bytes_for(int threads) const { return block_bytes_ * threads; }
  /// Known only until there are blocks.
  std::size_t alignment() const { return blocks_; }
  /// `blocks` must be zeros. `outer` is what encloses this, or null.
  void use(void* blocks, int threads, Reductions* outer);
  void allocate(int threads, Reductions* outer);
  void free();
  /// Tells GCC's code that a taskloop had no iterations, and so has nothing to combine.
  void skip() { blocks_ = 0; }

  /// Finds the variable at `address`, which is an original or some thread's copy, here or in what
  /// encloses this. Replaces `address` with that of `thread`'s copy, and returns the original's.
  std::uintptr_t redirect(std::uintptr_t& address, int thread) const;

 private:
  std::span<const Item> items() const { return {reinterpret_cast<const Item*>(this + 1), count_}; }

  std::uintptr_t count_;
  std::uintptr_t block_bytes_;
  std::uintptr_t blocks_;
  [[maybe_unused]] std::uintptr_t allocator_;
  // GCC leaves the rest to the runtime.
  Reductions* outer_;
  std::uintptr_t blocks_end_;
  [[maybe_unused]] std::uintptr_t unused_;
};

}  // namespace edgedsm::openmp
