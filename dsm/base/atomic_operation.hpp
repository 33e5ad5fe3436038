// One sequentially consistent operation on an object of 1, 2, 4 or 8 bytes.
#pragma once

#include "base/node_memory.hpp"

namespace edgedsm {

struct AtomicOperation {
  enum class Verb : std::uint32_t { load, exchange, fetch_add, compare_swap };

  Verb verb;
  std::uint32_t bytes;
  std::uint64_t value = 0;
  std::uint64_t expected = 0;

  /// What the object holds afterwards, if it held `old`.
  std::uint64_t result(std::uint64_t old) const {
    const std::uint64_t bits = ~std::uint64_t{0} >> (64 - 8 * bytes);
    if (verb == Verb::load || (verb == Verb::compare_swap && old != (expected & bits))) return old;
    return (verb == Verb::fetch_add ? old + value : value) & bits;
  }
};

/// A protocol that can run an atomic by itself, with no lock.
class AtomicProtocol {
 public:
  virtual ~AtomicProtocol() = default;
  /// A release, the operation and an acquire. Returns the earlier value. May wait.
  virtual std::uint64_t perform(ProgramView::Place place, const AtomicOperation& operation) = 0;
};

}  // namespace edgedsm
