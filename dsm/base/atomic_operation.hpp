// One operation on an atomic object of 1, 2, 4 or 8 bytes.
#pragma once

#include <atomic>

#include "base/float_fold.hpp"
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
    /// Floating-point arithmetic with `value`. `expected` holds the code of a `FloatFold`.
    fold,
  };

  Verb verb;
  std::uint32_t bytes;
  std::uint64_t value = 0;
  std::uint64_t expected = 0;

  /// What the object holds afterwards, if it held `old`.
  std::uint64_t result(std::uint64_t old) const {
    return verb == Verb::fold
               ? FloatFold{static_cast<std::uint32_t>(expected)}.apply(old, value, bytes)
               : apply(verb, old, value, expected & bits()) & bits();
  }
  /// Whether it is a compare-and-swap that expects another value.
  bool fails(std::uint64_t old) const {
    return verb == Verb::compare_swap && old != (expected & bits());
  }
  bool changes(std::uint64_t old) const { return result(old) != old; }
  std::uint64_t bits() const { return ~std::uint64_t{0} >> (64 - 8 * bytes); }

  /// Runs it with the processor's own instructions, and returns the earlier value.
  std::uint64_t run_on(void* object) const {
    const auto on = [&]<class Word>(Word) -> std::uint64_t {
      const std::atomic_ref<Word> word(*static_cast<Word*>(object));
      Word old = word;
      while (result(old) != old &&
             !word.compare_exchange_weak(old, static_cast<Word>(result(old)))) {
      }
      return old;
    };
    return bytes == 8   ? on(std::uint64_t{})
           : bytes == 4 ? on(std::uint32_t{})
           : bytes == 2 ? on(std::uint16_t{})
                        : on(std::uint8_t{});
  }

  /// What a word of any width holds afterwards, for any verb but `fold`.
  template <class Word>
  static Word apply(Verb verb, Word old, Word value, Word expected) {
    switch (verb) {
      case Verb::load:
      case Verb::fold:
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

class DirectAtomics;

/// A protocol that can run an atomic by itself, with no lock.
class AtomicProtocol {
 public:
  virtual ~AtomicProtocol() = default;
  /// Returns the earlier value. May wait. Whatever the order, it sees the plain writes to its word
  /// that happened before it, and plain reads that happen after it see its result.
  virtual std::uint64_t perform(ProgramView& view, std::uintptr_t address,
                                const AtomicOperation& operation, Ordering order) = 0;
  /// Gives later atomics the effect of a release, or earlier ones that of an acquire.
  virtual void fence(Ordering order) = 0;
  /// The pages whose atomics need no call of `perform` for now.
  virtual DirectAtomics& direct() = 0;
};

}  // namespace edgedsm
