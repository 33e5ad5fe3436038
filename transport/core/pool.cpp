#include "core/pool.hpp"

#include <sys/mman.h>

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

void* Pool::allocate(std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  used_bytes_.store(used_bytes() + block_bytes[size], std::memory_order_relaxed);
  void* block = free_[size];
  if (block != nullptr) {
    ASAN_UNPOISON_MEMORY_REGION(block, sizeof(Chained));
    free_[size] = free_[size]->next;
  } else {
    if (uncut_bytes_ < block_bytes[size]) add_slab();
    block = uncut_;
    uncut_ += block_bytes[size];
    uncut_bytes_ -= block_bytes[size];
  }
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::release(void* block, std::size_t bytes) {
  const std::size_t size = size_class(bytes);
  const std::lock_guard lock(mutex_);
  used_bytes_.store(used_bytes() - block_bytes[size], std::memory_order_relaxed);
  ASAN_UNPOISON_MEMORY_REGION(block, sizeof(Chained));
  free_[size] = new (block) Chained{free_[size]};
  ASAN_POISON_MEMORY_REGION(block, block_bytes[size]);
}

void Pool::add_slab() {
  void* slab =
      mmap(nullptr, slab_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (slab == MAP_FAILED) {
    exhausted_();
    std::abort();
  }
  // The first slab is all that a quiet node uses; a huge page would make most of it resident.
  if (slabs_ == nullptr) madvise(slab, slab_bytes, MADV_NOHUGEPAGE);
  slabs_ = new (slab) Chained{slabs_};
  uncut_ = static_cast<std::byte*>(slab) + slab_head_bytes;
  uncut_bytes_ = slab_bytes - slab_head_bytes;
  ASAN_POISON_MEMORY_REGION(uncut_, uncut_bytes_);
}

}  // namespace multiedge
