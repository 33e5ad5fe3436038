#include "openmp/exclusion.hpp"

#include "core/destroyed_locks.hpp"
#include "core/locking.hpp"
#include "openmp/node.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::openmp {
namespace {

/// About as long as a short critical section lasts.
constexpr int looks_before_waiting = 100;

/// How many of the DSM's locks the thread holds through this class.
constinit thread_local std::size_t locks_held = 0;

bool is_one_node() { return distribute::this_node.nodes == 1; }

/// Nothing lies in the first pages, so across nodes an address there is no object's.
LockWord& own_lock(std::size_t number) {
  struct alignas(64) Padded {
    LockWord word;
  };
  static constinit std::array<Padded, 2> words{};
  return is_one_node() ? words[number].word : *reinterpret_cast<LockWord*>(0x1000 + 8 * number);
}

void imply_flush() {
  if (distribute::may_act_at_once() && distribute::this_node.runtime->atomics.is_flush_implied())
    return;
  distribute::in_runtime([](Runtime& runtime) { runtime.atomics.implied_flush(); });
}

void relax() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

}  // namespace

LockWord& unnamed_critical() { return own_lock(0); }
LockWord& atomic_fallback() { return own_lock(1); }

void LockWord::lock() {
  if (is_one_node()) {
    multiedge::virtual_time::count_step();
    if (!try_lock()) wait_in_one_node();
    return;
  }
  imply_flush();
  distribute::take_lock(address_of(this));
  ++locks_held;
}

bool LockWord::try_lock() {
  if (is_one_node()) {
    in_turn();
    State expected = vacant;
    // Pairs with the exchange in `unlock`.
    return state_.compare_exchange_strong(expected, held, std::memory_order_acquire);
  }
  const bool taken = distribute::in_runtime([this](Runtime& runtime) {
    runtime.atomics.implied_flush();
    return runtime.locks.try_lock(address_of(this));
  });
  if (taken) ++locks_held;
  return taken;
}

// One node's memory is never protected, so the runtime may read the word while it waits.
void LockWord::wait_in_one_node() {
  for (int looks = multiedge::virtual_time::is_on() ? 0 : looks_before_waiting; looks > 0;
       --looks) {
    relax();
    if (state_.load(std::memory_order_relaxed) == vacant && try_lock()) return;
  }
  inside([this] {
    const Booked waiting(messenger().probe(), Activity::lock);
    const Span span(messenger().probe(), Event::lock, address_of(this));
    while (state_.exchange(awaited) != vacant)
      messenger().waiter().block("lock", address_of(this), [&] { return state_ != awaited; });
  });
}

void LockWord::unlock() {
  if (!is_one_node()) {
    distribute::free_lock(address_of(this));
    imply_flush();
    --locks_held;
    return;
  }
  in_turn();
  const State was = state_.exchange(vacant);
  if (was == vacant) fail_with("unlock of lock {:#x}, which is not held", address_of(this));
  if (was == awaited) inside([] { messenger().waiter().wake(); });
}

// A lock that went out of scope while the thread held it may have had this address.
void LockWord::reset() {
  if (is_one_node()) return state_.store(vacant, std::memory_order_relaxed);
  const auto is_held = [this](Runtime& runtime) {
    return runtime.locks.held_by_caller(address_of(this));
  };
  if (locks_held != 0 && distribute::in_runtime(is_held)) unlock();
}

void LockWord::destroy() {
  reset();
  if (!is_one_node()) distribute::note_destroyed_lock();
}

}  // namespace edgedsm::openmp
