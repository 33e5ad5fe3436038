// OpenMP's allocators. Every memory space is the shared heap.
#include <bit>
#include <cstdlib>
#include <cstring>

#include "openmp/board.hpp"
#include "openmp/fortran.hpp"
#include "openmp/member.hpp"

namespace edgedsm::openmp {
namespace {

/// Zero, the number of a predefined allocator, or the address of an `Allocator`.
using AllocatorHandle = std::uintptr_t;
constexpr AllocatorHandle default_allocator = 1;
constexpr AllocatorHandle last_predefined = 255;

// The values are those of omp.h.
struct Trait {
  enum Key : int {
    hint = 1,
    alignment,
    access,
    pool_size,
    fallback,
    fallback_data,
    pinned,
    partition
  };
  Key key;
  std::uintptr_t value;
};
constexpr std::uintptr_t trait_default = UINTPTR_MAX;
enum class Fallback : std::uintptr_t { to_default = 11, to_null, to_abort, to_allocator };

struct Allocator {
  std::size_t alignment = 1;
  std::size_t pool_bytes = SIZE_MAX;
  Fallback fallback = Fallback::to_default;
  AllocatorHandle fallback_allocator = 0;
  /// Counted only if the pool has a limit.
  std::uint64_t used_bytes = 0;

  /// False if the trait cannot be had.
  bool set(const Trait& trait) {
    if (trait.value == trait_default) return true;
    switch (trait.key) {
      case Trait::alignment:
        return std::has_single_bit(alignment = trait.value);
      case Trait::pool_size:
        pool_bytes = trait.value;
        return true;
      case Trait::fallback:
        fallback = Fallback{trait.value};
        return fallback >= Fallback::to_default && fallback <= Fallback::to_allocator;
      case Trait::fallback_data:
        fallback_allocator = trait.value;
        return true;
      case Trait::pinned:
        return trait.value == 0;
      default:
        return trait.key == Trait::hint || trait.key == Trait::access ||
               trait.key == Trait::partition;
    }
  }
  bool reserve(std::size_t bytes) {
    if (pool_bytes == SIZE_MAX) return true;
    for (std::uint64_t used = 0;;) {
      if (bytes > pool_bytes - used) return false;
      const std::uint64_t found = edsm_atomic_compare_swap(&used_bytes, 8, used, used + bytes);
      if (std::exchange(used, found) == found) return true;
    }
  }
  void unreserve(std::size_t bytes) {
    if (pool_bytes != SIZE_MAX) edsm_atomic_fetch_add(&used_bytes, 8, -bytes);
  }
};

/// Lies just before what the program gets.
struct BlockHeader {
  void* start;
  std::size_t bytes;
  AllocatorHandle allocator;
};

BlockHeader& header_of(void* block) { return static_cast<BlockHeader*>(block)[-1]; }

Allocator* custom_allocator(AllocatorHandle handle) {
  return handle > last_predefined ? reinterpret_cast<Allocator*>(handle) : nullptr;
}

void* allocate_with_header(std::size_t alignment, std::size_t bytes, AllocatorHandle handle) {
  std::size_t whole = 0;
  if (__builtin_add_overflow(bytes, sizeof(BlockHeader) + alignment, &whole)) return nullptr;
  void* const start = std::malloc(whole);
  if (start == nullptr) return nullptr;
  auto* const block = reinterpret_cast<void*>(
      (address_of(start) + sizeof(BlockHeader) + alignment - 1) & -alignment);
  header_of(block) = {start, bytes, handle};
  return block;
}

void* allocate_from(AllocatorHandle handle, std::size_t alignment, std::size_t bytes) {
  if (bytes == 0) return nullptr;
  if (handle == 0) handle = icvs().allocator;
  alignment = std::max(alignment, alignof(std::max_align_t));
  Allocator* const allocator = custom_allocator(handle);
  if (allocator == nullptr) return allocate_with_header(alignment, bytes, handle);
  alignment = std::max(alignment, allocator->alignment);
  if (allocator->reserve(bytes)) {
    if (void* block = allocate_with_header(alignment, bytes, handle)) return block;
    allocator->unreserve(bytes);
  }
  if (allocator->fallback == Fallback::to_null) return nullptr;
  if (allocator->fallback == Fallback::to_abort)
    fail_with("an OpenMP allocator has no room for {} bytes, and its fallback is to abort", bytes);
  const bool named =
      allocator->fallback == Fallback::to_allocator && allocator->fallback_allocator != 0;
  return allocate_from(named ? allocator->fallback_allocator : default_allocator, alignment, bytes);
}

}  // namespace

extern "C" {

AllocatorHandle omp_init_allocator(std::uintptr_t space, int count, const Trait* traits) {
  constexpr std::uintptr_t last_space = 4;
  constexpr std::uintptr_t managed_space = 200;
  Allocator wanted;
  if ((space > last_space && space != managed_space) ||
      !std::all_of(traits, traits + count, [&](const Trait& trait) { return wanted.set(trait); })) {
    return 0;
  }
  return address_of(new (shared_block(sizeof wanted, alignof(Allocator))) Allocator(wanted));
}
void omp_destroy_allocator(AllocatorHandle handle) { std::free(custom_allocator(handle)); }
void omp_set_default_allocator(AllocatorHandle handle) {
  icvs().allocator = handle != 0 ? handle : default_allocator;
}
AllocatorHandle omp_get_default_allocator() { return icvs().allocator; }

void* omp_aligned_alloc(std::size_t alignment, std::size_t bytes, AllocatorHandle handle) {
  return allocate_from(handle, alignment, bytes);
}
void* omp_alloc(std::size_t bytes, AllocatorHandle handle) {
  return allocate_from(handle, 1, bytes);
}

void* omp_aligned_calloc(std::size_t alignment, std::size_t count, std::size_t each,
                         AllocatorHandle handle) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) bytes = SIZE_MAX;
  void* const block = allocate_from(handle, alignment, bytes);
  return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
}
void* omp_calloc(std::size_t count, std::size_t each, AllocatorHandle handle) {
  return omp_aligned_calloc(1, count, each, handle);
}

void omp_free(void* block, AllocatorHandle /*handle*/) {
  if (block == nullptr) return;
  const BlockHeader header = header_of(block);
  if (Allocator* allocator = custom_allocator(header.allocator)) allocator->unreserve(header.bytes);
  std::free(header.start);
}

void* omp_realloc(void* block, std::size_t bytes, AllocatorHandle handle, AllocatorHandle /*old*/) {
  if (block == nullptr) return omp_alloc(bytes, handle);
  const BlockHeader old = header_of(block);
  // The old block does not count against the pool that the new one comes from.
  Allocator* const pool = custom_allocator(old.allocator);
  if (pool != nullptr) pool->unreserve(old.bytes);
  void* const moved = omp_alloc(bytes, handle != 0 ? handle : old.allocator);
  if (moved == nullptr && bytes != 0) {
    if (pool != nullptr) pool->unreserve(-old.bytes);
    return nullptr;
  }
  if (moved != nullptr) std::memcpy(moved, block, std::min(bytes, old.bytes));
  std::free(old.start);
  return moved;
}

// The `allocate` clause.
void* GOMP_alloc(std::size_t alignment, std::size_t bytes, AllocatorHandle handle) {
  void* const block = allocate_from(handle, alignment, bytes);
  if (block == nullptr && bytes != 0)
    fail_with("an allocate clause finds no room for {} bytes", bytes);
  return block;
}
void GOMP_free(void* block, AllocatorHandle handle) { omp_free(block, handle); }

// A Fortran scalar has no descriptor to say whether an allocator or `malloc` made it, so gfortran
// registers it here. The question is asked as it is freed, and also ends the registration.
void GOMP_add_alloc(const void* block) {
  if (block == nullptr) return;
  const LockedBoard shared;
  if (shared->allocated_scalars == nullptr) shared->allocated_scalars = new std::set<const void*>;
  shared->allocated_scalars->insert(block);
}
bool GOMP_is_alloc(const void* block) {
  const LockedBoard shared;
  return shared->allocated_scalars != nullptr && shared->allocated_scalars->erase(block) != 0;
}

EDGEDSM_FORTRAN_QUERY(omp_get_default_allocator)
AllocatorHandle omp_init_allocator_(const std::uintptr_t* space, const int* count,
                                    const Trait* traits) {
  return omp_init_allocator(*space, *count, traits);
}
AllocatorHandle omp_init_allocator_8_(const std::uintptr_t* space, const std::int64_t* count,
                                      const Trait* traits) {
  return omp_init_allocator(*space, narrow(*count), traits);
}
void omp_destroy_allocator_(const AllocatorHandle* handle) { omp_destroy_allocator(*handle); }
void omp_set_default_allocator_(const AllocatorHandle* handle) {
  omp_set_default_allocator(*handle);
}

}  // extern "C"

}  // namespace edgedsm::openmp
