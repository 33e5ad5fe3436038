// The guards of C++'s local statics that this node has met.
//
// The compiler reads a guard's first byte with an atomic load at every use of its static, which
// would cost a round trip. On several nodes that byte stays zero, and `__cxa_guard_acquire` does
// the real test. So once a node has seen an address passed to that function, its own copy will do.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace edgedsm::distribute {

/// It takes no lock. A guard for which it has no room is merely slow.
class StaticGuards {
 public:
  bool contains(const void* address) const {
    for (std::size_t step = 0; step < most_steps; ++step) {
      if (places_[place_of(address) + step].load(std::memory_order_relaxed) == address) return true;
    }
    return false;
  }

  void add(const void* address) {
    for (std::size_t step = 0; step < most_steps && !contains(address); ++step) {
      const void* empty = nullptr;
      places_[place_of(address) + step].compare_exchange_strong(empty, address);
    }
  }

 private:
  static constexpr std::size_t most_steps = 4;
  static constexpr int bits = 14;

  static std::size_t place_of(const void* address) {
    return reinterpret_cast<std::uintptr_t>(address) * 0x9e3779b97f4a7c15 >> (64 - bits);
  }

  std::array<std::atomic<const void*>, (1 << bits) + most_steps> places_{};
};

[[gnu::visibility("hidden")]] inline constinit StaticGuards static_guards;

}  // namespace edgedsm::distribute
