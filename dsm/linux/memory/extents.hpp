// The parts of the program's view, and where in the memory file each lies.
#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <span>

#include "linux/memory/protection.hpp"

namespace edgedsm {

/// The heap comes first, and then the statics of the program and of its libraries. Extents are only
/// ever added, by one thread at a time, so reading takes no lock and is safe in a signal handler.
class Extents {
 public:
  static constexpr std::size_t most = 1024;

  std::span<const Extent> all() const {
    // Pairs with the store in `add`.
    return {list_.data(), count_.load(std::memory_order_acquire)};
  }

  /// Null for a private address.
  const Extent* find(const volatile void* address) const {
    const auto at = reinterpret_cast<std::uintptr_t>(address);
    const std::span<const Extent> extents = all();
    for (std::size_t number = 0; number < extents.size(); ++number) {
      // Most private addresses lie between the executable and the libraries.
      if (number == 2 && at < lowest_further_.load(std::memory_order_relaxed)) break;
      if (at - start_of(extents[number]) < extents[number].view.size()) return &extents[number];
    }
    return nullptr;
  }

  void add(Extent extent) {
    const std::size_t number = count_;
    list_.at(number) = extent;
    if (number >= 2) lowest_further_ = std::min(lowest_further_.load(), start_of(extent));
    count_.store(number + 1, std::memory_order_release);
  }

  static std::uintptr_t start_of(const Extent& extent) {
    return reinterpret_cast<std::uintptr_t>(extent.view.data());
  }

 private:
  std::atomic<std::size_t> count_{0};
  /// The lowest address of any extent after the first two.
  std::atomic<std::uintptr_t> lowest_further_{UINTPTR_MAX};
  std::array<Extent, most> list_{};
};

}  // namespace edgedsm
