// The processor's own atomics.
#include <fmt/core.h>

#include <atomic>
#include <cstdint>

#include "edgedsm/edgedsm.h"
#include "native.hpp"

namespace {

/// Calls `operation` with an atomic reference of the object's width.
template <class Operation>
uint64_t with_atomic(const volatile void* object, size_t bytes, Operation operation) {
  void* address = const_cast<void*>(object);
  if ((reinterpret_cast<uintptr_t>(address) & (bytes - 1)) == 0) {
    if (bytes == 8) return operation(std::atomic_ref(*static_cast<uint64_t*>(address)));
    if (bytes == 4) return operation(std::atomic_ref(*static_cast<uint32_t*>(address)));
    if (bytes == 2) return operation(std::atomic_ref(*static_cast<uint16_t*>(address)));
    if (bytes == 1) return operation(std::atomic_ref(*static_cast<uint8_t*>(address)));
  }
  edgedsm::native::fail(fmt::format(
      "an atomic object must be aligned and of 1, 2, 4 or 8 bytes, not {} at {}", bytes, address));
}

}  // namespace

uint64_t edsm_atomic_load(const volatile void* object, size_t bytes) {
  return with_atomic(object, bytes, [](auto atomic) { return atomic.load(); });
}

uint64_t edsm_atomic_exchange(volatile void* object, size_t bytes, uint64_t value) {
  return with_atomic(object, bytes, [=](auto atomic) { return atomic.exchange(value); });
}

uint64_t edsm_atomic_fetch_add(volatile void* object, size_t bytes, uint64_t addend) {
  return with_atomic(object, bytes, [=](auto atomic) { return atomic.fetch_add(addend); });
}

uint64_t edsm_atomic_compare_swap(volatile void* object, size_t bytes, uint64_t expected,
                                  uint64_t value) {
  return with_atomic(object, bytes, [=](auto atomic) {
    auto found = static_cast<typename decltype(atomic)::value_type>(expected);
    atomic.compare_exchange_strong(found, value);
    return found;
  });
}
