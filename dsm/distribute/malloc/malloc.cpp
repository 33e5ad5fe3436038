// malloc and its kin. An allocation goes by who asks, and all else by the block's address.
//
// The C++ library's `new` and `delete` call these. They are left as they are, so that a program can
// still replace just some of them.
#include <malloc.h>

#include <bit>
#include <cerrno>
#include <cstring>

#include "linux/next_symbol.hpp"
#include "malloc/callers.hpp"
#include "malloc/shared_blocks.hpp"

// The C library's own. They run on the private stack: a fault must not come under one of its locks.
// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);
void __libc_free(void* block);
}
// NOLINTEND(bugprone-reserved-identifier)

namespace edgedsm::distribute {
namespace {

void* no_block(int error) {
  errno = error;
  return nullptr;
}

// Out of line, so that the quick paths need no frame.
[[gnu::noinline]] void* allocate_private(std::size_t bytes) {
  return on_private_stack([bytes] { return __libc_malloc(bytes); });
}
[[gnu::noinline]] void free_private(void* block) {
  on_private_stack([block] { __libc_free(block); });
}

void* allocate_aligned(const void* caller, std::size_t alignment, std::size_t bytes) {
  if (!wants_shared(caller))
    return on_private_stack([=] { return __libc_memalign(alignment, bytes); });
  if (alignment > SIZE_MAX / 2) return no_block(EINVAL);
  return alignment <= alignof(std::max_align_t)
             ? allocate_shared(bytes)
             : allocate_slowly(bytes, std::bit_ceil(alignment), Contents::any);
}

void* resize_shared(void* block, std::size_t bytes) {
  if (bytes == 0) {
    free_shared(block);
    return nullptr;
  }
  const std::size_t held = usable_bytes(block);
  if (bytes <= held && bytes >= held / 2) return block;
  // With room to spare, a block that grows by small steps is not copied at each.
  const bool creeps = held > most_small_bytes && bytes > held && bytes < held + held / 4;
  void* moved = creeps ? allocate_shared(held + held / 4) : nullptr;
  if (moved == nullptr) moved = allocate_shared(bytes);
  if (moved == nullptr) return bytes <= held ? block : nullptr;
  std::memcpy(moved, block, std::min(bytes, held));
  free_shared(block);
  return moved;
}

void* resize(const void* caller, void* block, std::size_t bytes) {
  if (is_in_heap(block)) return resize_shared(block, bytes);
  if (block == nullptr && wants_shared(caller)) return allocate_shared(bytes);
  return on_private_stack([=] { return __libc_realloc(block, bytes); });
}

}  // namespace
}  // namespace edgedsm::distribute

using namespace edgedsm::distribute;

extern "C" {

void* malloc(std::size_t bytes) noexcept {
  return wants_shared(__builtin_return_address(0)) ? allocate_shared(bytes)
                                                   : allocate_private(bytes);
}

void free(void* block) noexcept {
  if (is_in_heap(block)) return free_shared(block);
  if (block != nullptr) free_private(block);
}

void* calloc(std::size_t count, std::size_t each) noexcept {
  if (!wants_shared(__builtin_return_address(0)))
    return edgedsm::on_private_stack([=] { return __libc_calloc(count, each); });
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) return no_block(ENOMEM);
  if (bytes > most_small_bytes) return allocate_slowly(bytes, 1, Contents::zeros);
  void* const block = allocate_shared(bytes);
  return block != nullptr ? std::memset(block, 0, bytes) : nullptr;
}

void* realloc(void* block, std::size_t bytes) noexcept {
  return resize(__builtin_return_address(0), block, bytes);
}

void* reallocarray(void* block, std::size_t count, std::size_t each) noexcept {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, each, &bytes)) return no_block(ENOMEM);
  return resize(__builtin_return_address(0), block, bytes);
}

int posix_memalign(void** result, std::size_t alignment, std::size_t bytes) noexcept {
  if (!std::has_single_bit(alignment) || alignment < sizeof(void*)) return EINVAL;
  void* const block = allocate_aligned(__builtin_return_address(0), alignment, bytes);
  if (block == nullptr) return ENOMEM;
  *result = block;
  return 0;
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return allocate_aligned(__builtin_return_address(0), alignment, bytes);
}

void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  return allocate_aligned(__builtin_return_address(0), alignment, bytes);
}

void* valloc(std::size_t bytes) noexcept {
  return allocate_aligned(__builtin_return_address(0), system_page_bytes, bytes);
}

void* pvalloc(std::size_t bytes) noexcept {
  if (bytes > SIZE_MAX - system_page_bytes) return no_block(ENOMEM);
  return allocate_aligned(__builtin_return_address(0), system_page_bytes,
                          edgedsm::round_up(bytes, system_page_bytes));
}

std::size_t malloc_usable_size(void* block) noexcept {
  return is_in_heap(block) ? usable_bytes(block) : EDGEDSM_NEXT(malloc_usable_size)(block);
}

}  // extern "C"
