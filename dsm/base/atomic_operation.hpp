// One operation on an atomic object of 1, 2, 4 or 8 bytes.
#pragma once

#include "base/program_view.hpp"

namespace edgedsm {

/// How an atomic or a fence orders the plain accesses around it. Atomics themselves are always
/// sequentially consistent.
enum class Ordering : std::uint8_t { relaxed, acquire, release, both };

constexpr bool acquires(Ordering order) {
  return order == Ordering::acquire || order == Ordering::both;
}
constexpr bool releases(Ordering order) {
  return order == Ordering::release || order == Ordering::both;
}

struct AtomicOperation {
  enum class Verb : std::uint32_t {
    load,
    exchange,
    fetch_add,
    compare_swap,
    fetch_and,
    fetch_or,
    fetch_xor,
    fetch_nand,
  };

  Verb verb;
  std::uint32_t bytes;
  std::uint64_t value = 0;
  std::uint64_t expected = 0;

  /// What the object holds afterwards, if it held `old`.
  std::uint64_t result(std::uint64_t old) const {
    const std::uint64_t bits = ~std::uint64_t{0} >> (64 - 8 * bytes);
    return apply(verb, old, value, expected & bits) & bits;
  }

  /// The same, for a word of any width.
  template <class Word>
  static Word apply(Verb verb, Word old, Word value, Word expected) {
    switch (verb) {
      case Verb::load:
        break;
      case Verb::exchange:
        return value;
      case Verb::fetch_add:
        return old + value;
      case Verb::compare_swap:
        return old == expected ? value : old;
      case Verb::fetch_and:
        return old & value;
      case Verb::fetch_or:
        return old | value;
      case Verb::fetch_xor:
        return old ^ value;
      case Verb::fetch_nand:
        return ~(old & value);
    }
    return old;
  }
};

/// A protocol that can run an atomic by itself, with no lock.
class AtomicProtocol {
 public:
  virtual ~AtomicProtocol() = default;
  /// Returns the earlier value. May wait. Whatever the order, it sees the plain writes to its word
  /// that happened before it, and plain reads that happen after it see its result.
  virtual std::uint64_t perform(ProgramView::Place place, const AtomicOperation& operation,
                                Ordering order) = 0;
  /// Gives later atomics the effect of a release, or earlier ones that of an acquire.
  virtual void fence(Ordering order) = 0;
};

}  // namespace edgedsm
