#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "edgedsm/edgedsm.hpp"

namespace graphics {

/// `count` value-initialised objects in shared memory, which last until the program ends.
template <class T>
std::span<T> shared_array(std::size_t count, const char* name) {
  if (count == 0) return {};
  T* first = edgedsm::allocate<T>(count, name);
  std::uninitialized_value_construct_n(first, count);
  return {first, count};
}

/// Publishes what `main` has built in private memory.
template <class T>
std::span<const T> shared_copy(const std::vector<T>& items, const char* name) {
  static_assert(std::is_trivially_copyable_v<T>);
  if (items.empty()) return {};
  T* first = edgedsm::allocate<T>(items.size(), name);
  std::uninitialized_copy(items.begin(), items.end(), first);
  return {first, items.size()};
}

}  // namespace graphics
