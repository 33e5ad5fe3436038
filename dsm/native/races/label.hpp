// A block's name, kept in its last bytes, where a report can read it without taking a lock.
#pragma once

#include <array>
#include <cstdint>

#include "detector.hpp"

namespace edgedsm::native::detector {

struct [[gnu::packed]] Label {
  /// Tells a label from the end of a block of `malloc`.
  static std::uintptr_t seal_of(std::uintptr_t block) { return ~block; }

  std::uintptr_t seal;
  std::array<char, label_bytes - sizeof(std::uintptr_t)> name;
};

}  // namespace edgedsm::native::detector
