// An atomic operation on the program's memory, wherever that lies.
#pragma once

#include <array>
#include <atomic>
#include <bit>

#include "coherence/direct_atomics.hpp"
#include "core/core.hpp"

/// A fence of C11, whose `order` is one of `__ATOMIC_*`. The strongest is OpenMP's flush.
extern "C" void edgedsm_fence(int order);

namespace edgedsm::distribute {

using Verb = AtomicOperation::Verb;
__extension__ using Word16 = unsigned __int128;

/// Whether other nodes can reach the object, so that the processor's own instruction will not do.
inline bool is_distributed(const volatile void* object) {
  return this_node.nodes > 1 && is_shared(object);
}

/// From one of `__ATOMIC_*`. Its higher bits are hints.
constexpr Ordering ordering_of(int order) {
  using enum Ordering;
  return std::array{relaxed, acquire, acquire, release, both, both, both, both}[order & 7];
}

/// Guards an object that is too large for one instruction, or is not aligned.
class ObjectLock {
 public:
  explicit ObjectLock(const void* object);
  ~ObjectLock();
  ObjectLock(const ObjectLock&) = delete;
  ObjectLock& operator=(const ObjectLock&) = delete;

 private:
  const void* object_;
};

/// For a distributed object of up to 8 bytes, or one of 16 anywhere. Returns the earlier value.
Word16 perform_far(void* object, std::size_t bytes, Verb verb, Ordering order, Word16 value,
                   Word16 expected);

/// With the processor's own instruction.
template <Verb verb, class Word>
Word perform_near(Word* object, Word value, Word expected) {
  constexpr int order = __ATOMIC_SEQ_CST;
  if constexpr (verb == Verb::load) return __atomic_load_n(object, order);
  if constexpr (verb == Verb::exchange) return __atomic_exchange_n(object, value, order);
  if constexpr (verb == Verb::fetch_add) return __atomic_fetch_add(object, value, order);
  if constexpr (verb == Verb::fetch_and) return __atomic_fetch_and(object, value, order);
  if constexpr (verb == Verb::fetch_or) return __atomic_fetch_or(object, value, order);
  if constexpr (verb == Verb::fetch_xor) return __atomic_fetch_xor(object, value, order);
  if constexpr (verb == Verb::fetch_nand) return __atomic_fetch_nand(object, value, order);
  __atomic_compare_exchange_n(object, &expected, value, false, order, order);
  return expected;
}

/// What an atomic needs in order to find its page's gate without entering the runtime.
struct Gates {
  /// Null unless the protocol runs atomics.
  DirectAtomics* direct = nullptr;
  unsigned page_shift = 0;
  bool counts_steps = false;
};
[[gnu::visibility("hidden")]] inline constinit Gates gates;

/// A thread's direct atomics since it last told the runtime of them.
struct DirectTurns {
  static constexpr unsigned most = 128;

  unsigned count = 0;
  bool has_stored = false;
};
[[gnu::tls_model("initial-exec")]] inline constinit thread_local DirectTurns direct_turns;
void report_direct_turns(Ordering order);

/// With the processor's own instruction, if this node runs the atomics of the object's page. An
/// `optional` in place of `old` would pass through memory, and cost a third of the time.
template <Verb verb, class Word>
bool try_direct(const Extent& extent, Word* object, Ordering order, Word value, Word expected,
                Word& old) {
  const auto address = reinterpret_cast<std::uintptr_t>(object);
  DirectAtomics* const direct = gates.direct;
  if (direct == nullptr || address % sizeof(Word) != 0) return false;
  const Page page =
      page_at((extent.file_offset + address - Extents::start_of(extent)) >> gates.page_shift);
  const auto instruction = [&] { return old = perform_near<verb>(object, value, expected); };
  if constexpr (verb == Verb::load) {
    if (!direct->try_load(page, instruction)) return false;
  } else {
    // A handler's atomic could wait for this thread to leave the gate.
    const Uninterrupted uninterrupted;
    if (!direct->enter(page)) return false;
    const AtomicOperation operation{verb, sizeof(Word), value, expected};
    // The processor's instruction writes even a value that is there already, which would open the
    // page. Older code loads in that way. The gate's own instructions are the fences.
    direct->run(page, operation, order, [&] {
      old = __atomic_load_n(object, __ATOMIC_SEQ_CST);
      return operation.changes(old) ? instruction() : old;
    });
    direct_turns.has_stored |= operation.changes(old);
  }
  if (gates.counts_steps) multiedge::virtual_time::count_step();
  if (++direct_turns.count >= DirectTurns::most || (acquires(order) && direct->is_behind()))
    report_direct_turns(order);
  return true;
}

/// Kept out of line, so that a job of one node needs no stack frame.
template <Verb verb, class Word>
[[gnu::noinline]] Word perform_among_nodes(Word* object, int order, Word value, Word expected) {
  if constexpr (sizeof(Word) <= 8) {
    const Extent* const extent = this_node.extents->find(object);
    if (extent == nullptr) return perform_near<verb>(object, value, expected);
    if (Word old = 0; try_direct<verb>(*extent, object, ordering_of(order), value, expected, old))
      return old;
  }
  return perform_far(object, sizeof(Word), verb, ordering_of(order), value, expected);
}

/// Returns the earlier value.
template <Verb verb, class Word>
Word perform(Word* object, int order, Word value = 0, Word expected = 0) {
  if constexpr (sizeof(Word) <= 8) {
    if (this_node.nodes == 1) [[likely]] {
      return perform_near<verb>(object, value, expected);
    }
  }
  return perform_among_nodes<verb>(object, order, value, expected);
}

}  // namespace edgedsm::distribute
