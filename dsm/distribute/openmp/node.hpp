// What the OpenMP runtime uses of the node that it runs on.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>

#include "base/settings/dsm_settings.hpp"
#include "core/core.hpp"
#include "edgedsm/edgedsm.h"
#include "net/messenger.hpp"

namespace edgedsm::openmp {

[[gnu::visibility("hidden")]] inline constinit Messenger* node_messenger = nullptr;
inline Messenger& messenger() { return *node_messenger; }

/// Runs a copy of `step` on the private stack, where it may send, wait, and take a mutex that
/// handlers take. It must capture by value anything that is not in private memory.
auto inside(const auto& step) {
  return distribute::in_runtime([step](Runtime&) { return step(); });
}

/// Comes before a step that other threads can observe, though it takes no mutex and sends nothing.
inline void in_turn() { multiedge::virtual_time::order(); }

inline std::uintptr_t address_of(const void* object) {
  return reinterpret_cast<std::uintptr_t>(object);
}

inline void raise_to(std::atomic<std::uint64_t>& counter, std::uint64_t value) {
  for (std::uint64_t old = counter; old < value && !counter.compare_exchange_weak(old, value);) {
  }
}

/// From the shared heap if the caller is program code, and otherwise from the node's own.
inline void* allocate_block(std::size_t bytes, std::size_t alignment) {
  void* const block = alignment <= alignof(std::max_align_t)
                          ? std::malloc(std::max<std::size_t>(bytes, 1))
                          : std::aligned_alloc(alignment, round_up(bytes + 1, alignment));
  if (block == nullptr) fail_with("the OpenMP runtime finds no room for {} bytes", bytes);
  return block;
}

// These two are for `free`.
inline void* shared_block(std::size_t bytes, std::size_t alignment) {
  invariant(in_program(), "only a thread of the program, on its own stack, uses OpenMP");
  return allocate_block(bytes, alignment);
}
inline void* shared_zeros(std::size_t bytes, std::size_t alignment) {
  return std::memset(shared_block(bytes, alignment), 0, bytes);
}

template <class T>
struct PrivateAllocator {
  using value_type = T;

  PrivateAllocator() = default;
  template <class Other>
  PrivateAllocator(const PrivateAllocator<Other>& /*other*/) {}
  bool operator==(const PrivateAllocator&) const = default;

  T* allocate(std::size_t count) {
    // NOLINTNEXTLINE(bugprone-sizeof-expression): a hash table's buckets are pointers
    const std::size_t bytes = count * sizeof(T);
    return static_cast<T*>(on_private_stack([bytes] { return allocate_block(bytes, alignof(T)); }));
  }
  void deallocate(T* block, std::size_t /*count*/) {
    on_private_stack([block] { std::free(static_cast<void*>(block)); });
  }
};

template <class T>
T* new_private() {
  return new (PrivateAllocator<T>().allocate(1)) T();
}
template <class T>
void delete_private(T* object) {
  object->~T();
  PrivateAllocator<T>().deallocate(object, 1);
}

}  // namespace edgedsm::openmp
