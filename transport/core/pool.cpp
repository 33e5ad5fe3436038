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
    Slab* slab = std::exchange(slabs_, slabs_->next);
    ASAN_UNPOISON_MEMORY_REGION(slab, slab_bytes);
    munmap(slab, slab_bytes);
  }
}

/// A free block that lists others. Their addresses follow it.
struct Pool::FreeList::Shelf {
  Shelf* below;
  std::size_t count;

  void** blocks() { return reinterpret_cast<void**>(this + 1); }
};

[[gnu::no_sanitize_address]] void Pool::FreeList::push(void* block, std::size_t size) {
  ASAN_POISON_MEMORY_REGION(block, block_bytes[size]);
  if (top_ != nullptr && sizeof(Shelf) + top_->count * sizeof block < block_bytes[size]) {
    top_->blocks()[top_->count++] = block;
    return;
  }
  auto* const shelf = static_cast<Shelf*>(block);
  shelf->below = top_;
  shelf->count = 0;
  if (top_ == nullptr) bottom_ = shelf;
  top_ = shelf;
}

[[gnu::no_sanitize_address]] void* Pool::FreeList::pop() {
  Shelf* const shelf = top_;
  if (shelf->count != 0) return shelf->blocks()[--shelf->count];
  top_ = shelf->below;
  return shelf;
}

[[gnu::no_sanitize_address]] void Pool::FreeList::splice(FreeList& other) {
  other.bottom_->below = top_;
  if (top_ == nullptr) bottom_ = other.bottom_;
  top_ = std::exchange(other.top_, nullptr);
}

void* Pool::take(std::size_t size) {
  used_bytes_.store(used_bytes() + block_bytes[size], std::memory_order_relaxed);
  if (!free_[size].empty()) return free_[size].pop();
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
  free_[size].push(block, size);
}

void* Pool::Batch::allocate(std::size_t bytes, std::size_t expected) {
  constexpr std::size_t most_blocks = 64;
  const std::size_t size = size_class(bytes);
  if (held_[size].empty()) {
    const std::size_t count = std::clamp<std::size_t>(expected, 1, most_blocks);
    const std::lock_guard lock(pool_.mutex_);
    for (std::size_t i = 0; i < count; ++i) hold(pool_.take(size), size);
  }
  held_bytes_ -= block_bytes[size];
  void* block = held_[size].pop();
  ASAN_UNPOISON_MEMORY_REGION(block, bytes);
  return block;
}

void Pool::Batch::hold(void* block, std::size_t size) {
  held_[size].push(block, size);
  held_bytes_ += block_bytes[size];
}

void Pool::Batch::give_back() {
  const std::lock_guard lock(pool_.mutex_);
  for (std::size_t size = 0; size < held_.size(); ++size) {
    if (!held_[size].empty()) pool_.free_[size].splice(held_[size]);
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
  slabs_ = new (slab) Slab{slabs_};
  uncut_ = static_cast<std::byte*>(slab) + slab_head_bytes;
  uncut_bytes_ = slab_bytes - slab_head_bytes;
  ASAN_POISON_MEMORY_REGION(uncut_, uncut_bytes_);
}

}  // namespace multiedge
