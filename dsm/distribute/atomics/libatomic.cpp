// The functions of libatomic, which GCC calls under -fno-inline-atomics. Their names are the
// compiler's own, so they are given in assembler labels.
#include <cfenv>
#include <cstring>

#include "atomics/access.hpp"
#include "core/static_guards.hpp"

namespace edgedsm::distribute {

struct Folded {
  std::uint64_t old;
  /// If this is zero the word has only been loaded, and the program's own loop goes on.
  std::uint64_t is_done;
};

namespace {

/// A load releases nothing, and a store acquires nothing.
int half_of(int order, int half) { return (order & 7) == __ATOMIC_RELAXED ? order : half; }

template <class Word>
Word load(Word* object, int order) {
  if constexpr (sizeof(Word) == 1) {
    if (this_node.nodes > 1 && static_guards.contains(object))
      return perform_near<Verb::load, Word>(object, 0, 0);
  }
  return perform<Verb::load>(object, half_of(order, __ATOMIC_ACQUIRE));
}

template <class Word>
void store(Word* object, Word value, int order) {
  if constexpr (sizeof(Word) <= 8) {
    if (this_node.nodes == 1 && (order & 7) != __ATOMIC_SEQ_CST) {
      return __atomic_store_n(object, value, __ATOMIC_RELEASE);
    }
  }
  perform<Verb::exchange>(object, half_of(order, __ATOMIC_RELEASE), value);
}

template <class Word>
bool compare_exchange(Word* object, Word* expected, Word value, int success, int failure) {
  const Word wanted = *expected;
  const int order = (failure & 7) == __ATOMIC_RELAXED ? success
                    : releases(ordering_of(success))  ? __ATOMIC_ACQ_REL
                                                      : __ATOMIC_ACQUIRE;
  const Word old = perform<Verb::compare_swap>(object, order, value, wanted);
  if (old != wanted) *expected = old;
  return old == wanted;
}

/// The program's own loop, from a value that the word has had. Returns the one that it replaced.
template <class Word>
Word update(Word old, Word operand, std::uint32_t code, const auto& compare_swap) {
  using Number = std::conditional_t<sizeof(Word) == sizeof(double), double, float>;
  for (;;) {
    const Number next = compute(rewritten::Fold::of(code), std::bit_cast<Number>(old),
                                std::bit_cast<Number>(operand));
    const Word seen = compare_swap(std::bit_cast<Word>(next), old);
    if (seen == old) return old;
    old = seen;
  }
}

template <class Word>
[[gnu::noinline]] Folded fold_among_nodes(Word* object, std::uint64_t doubts, Word operand,
                                          int order, std::uint32_t code, Word* loaded) {
  if (doubts != 0) return {load(loaded, __ATOMIC_ACQUIRE), 0};
  const Extent* const extent = this_node.extents->find(object);
  if (extent == nullptr) return {perform_near<Verb::load, Word>(object, 0, 0), 0};
  if (Word old = 0; try_direct<Verb::load, Word>(*extent, object, Ordering::relaxed, 0, 0, old)) {
    const auto compare_swap = [&](Word next, Word expected) {
      Word seen = 0;
      if (try_direct<Verb::compare_swap>(*extent, object, ordering_of(order), next, expected, seen))
        return seen;
      return perform_among_nodes<Verb::compare_swap>(object, order, next, expected);
    };
    return {update(old, operand, code, compare_swap), 1};
  }
  const FloatFold far = FloatFold::here(rewritten::Fold::of(code));
  return {static_cast<Word>(
              perform_far(object, sizeof(Word), Verb::fold, ordering_of(order), operand, far.code)),
          1};
}

/// `doubts` is zero if the load was relaxed, and the compare-and-swap expects the loaded value.
template <class Word>
Folded fold(Word* object, std::uint64_t doubts, Word operand, int order, std::uint32_t code,
            Word* loaded) {
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  doubts |= (address ^ reinterpret_cast<std::uintptr_t>(loaded)) | address % sizeof(Word);
  if (doubts != 0 || this_node.nodes != 1)
    return fold_among_nodes(object, doubts, operand, order, code, loaded);
  const auto compare_swap = [&](Word next, Word expected) {
    return perform_near<Verb::compare_swap>(object, next, expected);
  };
  return {update(perform_near<Verb::load, Word>(object, 0, 0), operand, code, compare_swap), 1};
}

/// Calls `use` with the object as a word, if it is one.
bool as_word(std::size_t bytes, void* object, const auto& use) {
  if (bytes > 8 || !std::has_single_bit(bytes)) return false;
  if (reinterpret_cast<std::uintptr_t>(object) % bytes != 0) return false;
  if (bytes == 1) use(static_cast<std::uint8_t*>(object));
  if (bytes == 2) use(static_cast<std::uint16_t*>(object));
  if (bytes == 4) use(static_cast<std::uint32_t*>(object));
  if (bytes == 8) use(static_cast<std::uint64_t*>(object));
  return true;
}

template <class Word>
Word word_at(const void* bytes) {
  Word word;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

template <class Word>
void put_word(void* bytes, Word word) {
  std::memcpy(bytes, &word, sizeof word);
}

}  // namespace

// NOLINTBEGIN(bugprone-macro-parentheses)
#define EDGEDSM_NAMED(Result, name, parameters)           \
  Result atomic_##name parameters asm("__atomic_" #name); \
  Result atomic_##name parameters

#define EDGEDSM_FETCH(Word, bytes, name, verb, operand)                                    \
  EDGEDSM_NAMED(Word, fetch_##name##_##bytes, (Word * object, Word value, int order)) {    \
    return perform<verb, Word>(object, order, operand);                                    \
  }                                                                                        \
  EDGEDSM_NAMED(Word, name##_fetch_##bytes, (Word * object, Word value, int order)) {      \
    return AtomicOperation::apply<Word>(verb, perform<verb, Word>(object, order, operand), \
                                        operand, 0);                                       \
  }

#define EDGEDSM_SIZED(Word, bytes)                                                              \
  EDGEDSM_NAMED(Word, load_##bytes, (Word * object, int order)) { return load(object, order); } \
  EDGEDSM_NAMED(void, store_##bytes, (Word * object, Word value, int order)) {                  \
    store(object, value, order);                                                                \
  }                                                                                             \
  EDGEDSM_NAMED(Word, exchange_##bytes, (Word * object, Word value, int order)) {               \
    return perform<Verb::exchange>(object, order, value);                                       \
  }                                                                                             \
  EDGEDSM_NAMED(bool, compare_exchange_##bytes,                                                 \
                (Word * object, Word * expected, Word value, int success, int failure)) {       \
    return compare_exchange(object, expected, value, success, failure);                         \
  }                                                                                             \
  EDGEDSM_NAMED(bool, test_and_set_##bytes, (std::uint8_t* object, int order)) {                \
    return perform<Verb::exchange, std::uint8_t>(object, order, 1) != 0;                        \
  }                                                                                             \
  EDGEDSM_FETCH(Word, bytes, add, Verb::fetch_add, value)                                       \
  EDGEDSM_FETCH(Word, bytes, sub, Verb::fetch_add, -value)                                      \
  EDGEDSM_FETCH(Word, bytes, and, Verb::fetch_and, value)                                       \
  EDGEDSM_FETCH(Word, bytes, or, Verb::fetch_or, value)                                         \
  EDGEDSM_FETCH(Word, bytes, xor, Verb::fetch_xor, value)                                       \
  EDGEDSM_FETCH(Word, bytes, nand, Verb::fetch_nand, value)
// NOLINTEND(bugprone-macro-parentheses)

EDGEDSM_SIZED(std::uint8_t, 1)
EDGEDSM_SIZED(std::uint16_t, 2)
EDGEDSM_SIZED(std::uint32_t, 4)
EDGEDSM_SIZED(std::uint64_t, 8)
EDGEDSM_SIZED(Word16, 16)

EDGEDSM_NAMED(void, load, (std::size_t bytes, void* object, void* result, int order)) {
  if (as_word(bytes, object, [&](auto* word) { put_word(result, load(word, order)); })) return;
  const ObjectLock lock(object);
  std::memcpy(result, object, bytes);
}

EDGEDSM_NAMED(void, store, (std::size_t bytes, void* object, const void* value, int order)) {
  const auto store_word = [&]<class Word>(Word* word) { store(word, word_at<Word>(value), order); };
  if (as_word(bytes, object, store_word)) return;
  const ObjectLock lock(object);
  std::memcpy(object, value, bytes);
}

EDGEDSM_NAMED(void, exchange,
              (std::size_t bytes, char* object, const char* value, char* result, int order)) {
  const auto exchange_word = [&]<class Word>(Word* word) {
    put_word(result, perform<Verb::exchange>(word, order, word_at<Word>(value)));
  };
  if (as_word(bytes, object, exchange_word)) return;
  const ObjectLock lock(object);
  // Byte by byte, since the result may go where the value comes from.
  for (std::size_t at = 0; at < bytes; ++at) result[at] = std::exchange(object[at], value[at]);
}

EDGEDSM_NAMED(bool, compare_exchange,
              (std::size_t bytes, void* object, void* expected, const void* value, int success,
               int failure)) {
  bool equal = false;
  const auto swap_word = [&]<class Word>(Word* word) {
    Word found = word_at<Word>(expected);
    equal = compare_exchange(word, &found, word_at<Word>(value), success, failure);
    if (!equal) put_word(expected, found);
  };
  if (as_word(bytes, object, swap_word)) return equal;
  const ObjectLock lock(object);
  equal = std::memcmp(object, expected, bytes) == 0;
  equal ? std::memmove(object, value, bytes) : std::memmove(expected, object, bytes);
  return equal;
}

EDGEDSM_NAMED(bool, is_lock_free, (std::size_t bytes, void* object)) {
  return as_word(bytes, object, [](auto*) {});
}

// The assembler calls these in place of a load that a floating-point operation and a
// compare-and-swap follow.
extern "C" Folded edgedsm_fold_4(std::uint32_t* object, std::uint64_t doubts, std::uint32_t operand,
                                 int order, std::uint32_t code, std::uint32_t* loaded) {
  return fold(object, doubts, operand, order, code, loaded);
}
extern "C" Folded edgedsm_fold_8(std::uint64_t* object, std::uint64_t doubts, std::uint64_t operand,
                                 int order, std::uint32_t code, std::uint64_t* loaded) {
  return fold(object, doubts, operand, order, code, loaded);
}

/// Ends a compound assignment to an atomic floating-point object.
EDGEDSM_NAMED(void, feraiseexcept, (int exceptions)) {
  std::feraiseexcept(exceptions & FE_ALL_EXCEPT);
}

}  // namespace edgedsm::distribute

// C11 has these as functions too, beside its macros.
extern "C" {

void atomic_thread_fence(int order) { edgedsm_fence(order); }
void atomic_signal_fence(int /*order*/) {}

bool atomic_flag_test_and_set_explicit(std::uint8_t* flag, int order) {
  return edgedsm::distribute::atomic_test_and_set_1(flag, order);
}
bool atomic_flag_test_and_set(std::uint8_t* flag) {
  return atomic_flag_test_and_set_explicit(flag, __ATOMIC_SEQ_CST);
}
void atomic_flag_clear_explicit(std::uint8_t* flag, int order) {
  edgedsm::distribute::atomic_store_1(flag, 0, order);
}
void atomic_flag_clear(std::uint8_t* flag) { atomic_flag_clear_explicit(flag, __ATOMIC_SEQ_CST); }
}
