#include "core/pool.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

namespace multiedge {
namespace {

constexpr std::size_t slab_bytes = std::size_t{4} << 20;
constexpr std::size_t slab_head_bytes = 64;

}  // namespace

Pool::Pool(std::size_t limit_bytes, std::function<void()> exhausted)
    : limit_bytes_(limit_bytes), exhausted_(std::move(exhausted)) {}

Pool::~Pool() {
  while (slabs_ != nullptr) {
    Chained* slab = std::exchange(slabs_, slabs_->next);
    ASAN_UNPOISON_MEMORY_REGION(slab, slab_bytes);
    munmap(slab, slab_bytes);
  }
}

void Pool::push(Chained*& list, void* block, [[maybe_unused]] std::size_t size) {
  ASAN_UNPOISON_MEMORY_REGION(block, sizeof(Chained));
  list = new (block) Chained{list};
  ASAN_POISON_MEMORY_REGION(block, block_bytes[size]);
}

void* Pool::pop(Chained*& list) {
  ASAN_UNPOISON_MEMORY_REGION(list, sizeof(Chained));
  return std::exchange(list, list->next);
}

void* Pool::take(std::size_t size) {
  used_bytes_.store(used_bytes() + block_bytes[size], std::memory_order_relaxed);
  if (free_[size] != nullptr) return pop(free_[size]);
  if (uncut_bytes_ < block_bytes[size]) add_slab();
  uncut_bytes_ -= block_bytes[size];
  return std::exchange(uncut_, uncut_ + block_bytes[size]);
}

void* Pool::allocate(std::size_t bytes) {
  const std::lock_guard lock(mutex_);
  void* block = take(size_class(bytes));
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::release(void* block, std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  used_bytes_.store(used_bytes() - block_bytes[size], std::memory_order_relaxed);
  push(free_[size], block, size);
}

void* Pool::Batch::allocate(std::size_t bytes, std::size_t expected) {
  constexpr std::size_t most_blocks = 64;
  const std::size_t size = size_class(bytes);
  if (held_[size] == nullptr) {
    const std::size_t count = std::clamp<std::size_t>(expected, 1, most_blocks);
    const std::lock_guard lock(pool_.mutex_);
    for (std::size_t i = 0; i < count; ++i) hold(pool_.take(size), size);
  }
  held_bytes_ -= block_bytes[size];
  void* block = pop(held_[size]);
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::Batch::hold(void* block, std::size_t size) {
  if (held_[size] == nullptr) last_[size] = static_cast<Chained*>(block);
  push(held_[size], block, size);
  held_bytes_ += block_bytes[size];
}

void Pool::Batch::give_back() {
  const std::lock_guard lock(pool_.mutex_);
  for (std::size_t size = 0; size < held_.size(); ++size) {
    if (held_[size] == nullptr) continue;
    push(pool_.free_[size], last_[size], size);
    pool_.free_[size] = held_[size];
  }
  pool_.used_bytes_.store(pool_.used_bytes() - held_bytes_, std::memory_order_relaxed);
}

void* Pool::map(std::size_t bytes) const {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    exhausted_();
    std::abort();
  }
  return start;
}

void Pool::add_slab() {
  void* slab = map(slab_bytes);
  // The first slab is all that a quiet node uses; a huge page would make most of it resident.
  if (slabs_ == nullptr) madvise(slab, slab_bytes, MADV_NOHUGEPAGE);
  slabs_ = new (slab) Chained{slabs_};
  uncut_ = static_cast<std::byte*>(slab) + slab_head_bytes;
  uncut_bytes_ = slab_bytes - slab_head_bytes;
  ASAN_POISON_MEMORY_REGION(uncut_, uncut_bytes_);
}

}  // namespace multiedge
