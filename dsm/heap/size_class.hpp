// The sizes of small blocks: each multiple of 16 up to 256, and then eight to each doubling.
#pragma once

#include <bit>
#include <cstddef>

namespace edgedsm {

inline constexpr std::size_t size_classes = 48;

/// The first class that holds so many bytes. From 4097 bytes on it is none of `size_classes`.
constexpr std::size_t size_class_of(std::size_t bytes) {
  if (bytes <= 256) return bytes == 0 ? 0 : (bytes - 1) / 16;
  const std::size_t shift = std::bit_width(bytes - 1) - 4;
  return 8 * (shift - 4) + ((bytes - 1) >> shift);
}

constexpr std::size_t bytes_of_class(std::size_t size_class) {
  return size_class < 16 ? 16 * (size_class + 1) : (size_class % 8 + 9) << (size_class / 8 + 3);
}

static_assert(size_class_of(4096) == size_classes - 1 && bytes_of_class(size_classes - 1) == 4096);

}  // namespace edgedsm
