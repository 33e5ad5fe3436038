// Locks, barriers, conditions and semaphores: spin for a while, then sleep on a futex.
// Each object is two 32-bit words. Every access is sequentially consistent unless it says
// otherwise.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <climits>
#include <cstdint>

#include "detector.hpp"
#include "edgedsm/edgedsm.h"
#include "native.hpp"

namespace {

namespace detector = edgedsm::native::detector;

using Word = std::atomic<uint32_t>;

template <class Layout, class Object>
Layout& words_of(Object* object) {
  static_assert(sizeof(Layout) <= sizeof(Object));
  return *reinterpret_cast<Layout*>(object);
}

void sleep_while(Word& word, uint32_t value) {
  syscall(SYS_futex, &word, FUTEX_WAIT_PRIVATE, value, nullptr, nullptr, 0);
}

void wake(Word& word, int sleepers) {
  syscall(SYS_futex, &word, FUTEX_WAKE_PRIVATE, sleepers, nullptr, nullptr, 0);
}

/// Polls `ready` for a few times what it costs to sleep and be woken.
template <class Ready>
bool spin_until(Ready ready) {
  for (int polls = edgedsm::native::spinning_pays() ? 4000 : 16; polls > 0; --polls) {
    if (ready()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
  }
  return false;
}

struct Lock {
  enum : uint32_t { open, held, held_with_sleepers };
  Word state;

  bool try_take() {
    uint32_t expected = open;
    return state.compare_exchange_strong(expected, held);
  }
  void take() {
    if (try_take() || spin_until([&] { return state == open && try_take(); })) return;
    while (state.exchange(held_with_sleepers) != open) sleep_while(state, held_with_sleepers);
  }
};

struct Barrier {
  static constexpr uint32_t has_sleepers = 1;
  static constexpr uint32_t one_round = 2;
  Word arrived;
  /// A count of finished rounds, above the `has_sleepers` bit.
  Word round;

  void meet(uint32_t current, uint32_t workers) {
    if (++arrived == workers) {
      // Published by the exchange below, which every waiter reads before it can arrive again.
      arrived.store(0, std::memory_order_relaxed);
      if (round.exchange(current + one_round) != current) wake(round, INT_MAX);
      return;
    }
    const auto ended = [&] { return (round & ~has_sleepers) != current; };
    if (spin_until(ended)) return;
    uint32_t expected = current;
    round.compare_exchange_strong(expected, current | has_sleepers);
    while (!ended()) sleep_while(round, current | has_sleepers);
  }
};

/// A condition counts its signals, and a semaphore its unclaimed posts.
struct Counter {
  Word count;
  Word sleepers;

  void add_and_wake(int most) {
    detector::release(this);
    ++count;
    // Either this sees the sleeper, or the sleeper's futex call sees the new count.
    if (sleepers != 0) wake(count, most);
  }
  void sleep_at(uint32_t value) {
    ++sleepers;
    sleep_while(count, value);
    --sleepers;
  }
  bool try_take() {
    uint32_t seen = count;
    while (seen != 0 && !count.compare_exchange_weak(seen, seen - 1)) {
    }
    return seen != 0;
  }
};

}  // namespace

void edsm_lock(edsm_lock_t* lock) {
  words_of<Lock>(lock).take();
  detector::acquire(lock);
}

void edsm_unlock(edsm_lock_t* lock) {
  auto& self = words_of<Lock>(lock);
  detector::release(lock);
  const uint32_t was = self.state.exchange(Lock::open);
  if (was == Lock::held_with_sleepers) wake(self.state, 1);
  if (was == Lock::open) edgedsm::native::fail("edsm_unlock of a lock that is not held");
}

void edsm_barrier(edsm_barrier_t* barrier, int workers) {
  if (workers < 1) edgedsm::native::fail("edsm_barrier needs at least one worker");
  auto& self = words_of<Barrier>(barrier);
  // The round cannot end before this worker has arrived.
  const uint32_t round = self.round & ~Barrier::has_sleepers;
  // Rounds take turns at two addresses, so that a slow leaver hears nothing of the next round.
  const Word* meeting = round / Barrier::one_round % 2 == 0 ? &self.arrived : &self.round;
  detector::release(meeting);
  self.meet(round, static_cast<uint32_t>(workers));
  detector::acquire(meeting);
}

void edsm_cond_wait(edsm_cond_t* cond, edsm_lock_t* lock) {
  auto& self = words_of<Counter>(cond);
  const uint32_t signals = self.count;
  edsm_unlock(lock);
  if (!spin_until([&] { return self.count != signals; })) self.sleep_at(signals);
  detector::acquire(cond);
  edsm_lock(lock);
}

void edsm_cond_signal(edsm_cond_t* cond) { words_of<Counter>(cond).add_and_wake(1); }
void edsm_cond_broadcast(edsm_cond_t* cond) { words_of<Counter>(cond).add_and_wake(INT_MAX); }

void edsm_semaphore_post(edsm_semaphore_t* semaphore) {
  words_of<Counter>(semaphore).add_and_wake(1);
}

void edsm_semaphore_wait(edsm_semaphore_t* semaphore) {
  auto& self = words_of<Counter>(semaphore);
  if (!spin_until([&] { return self.try_take(); })) {
    while (!self.try_take()) self.sleep_at(0);
  }
  detector::acquire(semaphore);
}
