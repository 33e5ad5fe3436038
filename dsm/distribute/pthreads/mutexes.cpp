// Mutexes, spin locks and conditions. They are the DSM's own, known by address, so that the usual
// call touches no page. A mutex is read only when its type matters: when its holder locks it again,
// or another thread unlocks it.
#include <pthread.h>

#include <array>
#include <cerrno>

#include "core/destroyed_locks.hpp"
#include "core/locking.hpp"
#include "linux/next_symbol.hpp"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

/// How often a thread has locked a recursive mutex beyond the first time.
struct Recursion {
  const pthread_mutex_t* mutex;
  std::size_t depth;
};
constinit thread_local std::array<Recursion, 256> recursions{};
constinit thread_local std::size_t recursions_used = 0;

Recursion* recursion_of(const pthread_mutex_t* mutex) {
  for (std::size_t at = 0; at < recursions_used; ++at) {
    if (recursions[at].mutex == mutex) return &recursions[at];
  }
  return nullptr;
}

void lock_again(const pthread_mutex_t* mutex) {
  if (Recursion* const recursion = recursion_of(mutex)) {
    ++recursion->depth;
  } else if (recursions_used < recursions.size()) {
    recursions[recursions_used++] = {mutex, 1};
  } else {
    fail_with("a thread holds more than {} mutexes recursively", recursions.size());
  }
}

/// The static initialisers put it there, so its place is part of the C library's ABI.
int type_of(const pthread_mutex_t* mutex) { return mutex->__data.__kind & 3; }

bool reports_misuse(const pthread_mutex_t* mutex) {
  return type_of(mutex) == PTHREAD_MUTEX_RECURSIVE || type_of(mutex) == PTHREAD_MUTEX_ERRORCHECK;
}

/// Waits for `patience` at most, and then gives `refusal`.
int take_mutex(pthread_mutex_t* mutex, std::optional<Duration> patience, int refusal) {
  if (lock_at_once(key_of(mutex))) return 0;
  return in_runtime([=](Runtime& runtime) {
    if (runtime.locks.held_by_caller(key_of(mutex))) {
      if (type_of(mutex) == PTHREAD_MUTEX_RECURSIVE) return lock_again(mutex), 0;
      if (type_of(mutex) == PTHREAD_MUTEX_ERRORCHECK && refusal != EBUSY) return EDEADLK;
    }
    if (patience) return runtime.locks.try_lock_for(key_of(mutex), *patience) ? 0 : refusal;
    runtime.locks.lock(key_of(mutex));
    return 0;
  });
}

int take_mutex(pthread_mutex_t* mutex, const Deadline& deadline) {
  if (!deadline.is_valid()) return take_mutex(mutex, Duration::zero(), EINVAL);
  return take_mutex(mutex, deadline.left(), ETIMEDOUT);
}

/// All that a shared condition holds. The static initialiser's zeros mean the calendar clock.
struct ConditionState {
  clockid_t clock;
};
static_assert(CLOCK_REALTIME == 0);

ConditionState& state_of(pthread_cond_t* condition) {
  return *reinterpret_cast<ConditionState*>(condition);
}

bool are_shared(const pthread_cond_t* condition, const pthread_mutex_t* mutex) {
  if (is_shared(condition) != is_shared(mutex)) {
    fail_with(
        "a wait on condition {:#x} with mutex {:#x}: one is shared, and the other is private to "
        "its node",
        key_of(condition), key_of(mutex));
  }
  return is_shared(condition);
}

int await_condition(pthread_cond_t* condition, pthread_mutex_t* mutex, const Deadline& deadline) {
  if (!deadline.is_valid()) return EINVAL;
  return in_runtime([=, left = deadline.left()](Runtime& runtime) {
    if (!runtime.locks.held_by_caller(key_of(mutex)) && reports_misuse(mutex)) return EPERM;
    return runtime.conditions.wait_for(key_of(condition), key_of(mutex), left) ? 0 : ETIMEDOUT;
  });
}

int signal_condition(pthread_cond_t* condition, bool all) {
  in_runtime([=](Runtime& runtime) { runtime.conditions.signal(key_of(condition), all); });
  return 0;
}

}  // namespace

extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  if (!is_shared(mutex))
    return on_private_stack([=] { return EDGEDSM_NEXT(pthread_mutex_lock)(mutex); });
  return take_mutex(mutex, std::nullopt, 0);
}
int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  if (!is_shared(mutex))
    return on_private_stack([=] { return EDGEDSM_NEXT(pthread_mutex_trylock)(mutex); });
  return take_mutex(mutex, Duration::zero(), EBUSY);
}
int pthread_mutex_timedlock(pthread_mutex_t* mutex, const timespec* time) noexcept {
  return pthread_mutex_clocklock(mutex, CLOCK_REALTIME, time);
}
int pthread_mutex_clocklock(pthread_mutex_t* mutex, clockid_t clock,
                            const timespec* time) noexcept {
  if (!is_shared(mutex))
    return EDGEDSM_NEXT(pthread_mutex_clocklock)(mutex, clock, private_copy(time));
  return take_mutex(mutex, Deadline(clock, time));
}
int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  if (!is_shared(mutex))
    return on_private_stack([=] { return EDGEDSM_NEXT(pthread_mutex_unlock)(mutex); });
  if (Recursion* const recursion = recursion_of(mutex)) {
    if (--recursion->depth == 0) *recursion = recursions[--recursions_used];
    return 0;
  }
  if (unlock_at_once(key_of(mutex))) return 0;
  return in_runtime([=](Runtime& runtime) {
    if (!runtime.locks.held_by_caller(key_of(mutex)) && reports_misuse(mutex)) return EPERM;
    runtime.locks.unlock(key_of(mutex));
    return 0;
  });
}
int pthread_mutex_destroy(pthread_mutex_t* mutex) noexcept {
  if (!is_shared(mutex)) return EDGEDSM_NEXT(pthread_mutex_destroy)(mutex);
  note_destroyed_lock();
  return 0;
}

int pthread_spin_lock(pthread_spinlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_spin_lock)(lock);
  take_lock(key_of(lock));
  return 0;
}
int pthread_spin_trylock(pthread_spinlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_spin_trylock)(lock);
  return in_runtime(
      [=](Runtime& runtime) { return runtime.locks.try_lock(key_of(lock)) ? 0 : EBUSY; });
}
int pthread_spin_unlock(pthread_spinlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_spin_unlock)(lock);
  free_lock(key_of(lock));
  return 0;
}

int pthread_cond_init(pthread_cond_t* condition, const pthread_condattr_t* attributes) noexcept {
  if (!is_shared(condition)) return EDGEDSM_NEXT(pthread_cond_init)(condition, attributes);
  clockid_t clock = CLOCK_REALTIME;
  if (attributes != nullptr) pthread_condattr_getclock(attributes, &clock);
  state_of(condition).clock = clock;
  return 0;
}
int pthread_cond_destroy(pthread_cond_t* condition) noexcept {
  return is_shared(condition) ? 0 : EDGEDSM_NEXT(pthread_cond_destroy)(condition);
}
int pthread_cond_wait(pthread_cond_t* condition, pthread_mutex_t* mutex) {
  if (!are_shared(condition, mutex)) return EDGEDSM_NEXT(pthread_cond_wait)(condition, mutex);
  return await_condition(condition, mutex, {});
}
int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* mutex,
                           const timespec* time) {
  if (are_shared(condition, mutex))
    return await_condition(condition, mutex, {state_of(condition).clock, time});
  return EDGEDSM_NEXT(pthread_cond_timedwait)(condition, mutex, private_copy(time));
}
int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* mutex, clockid_t clock,
                           const timespec* time) {
  if (are_shared(condition, mutex)) return await_condition(condition, mutex, {clock, time});
  return EDGEDSM_NEXT(pthread_cond_clockwait)(condition, mutex, clock, private_copy(time));
}
int pthread_cond_signal(pthread_cond_t* condition) noexcept {
  if (!is_shared(condition)) return EDGEDSM_NEXT(pthread_cond_signal)(condition);
  return signal_condition(condition, false);
}
int pthread_cond_broadcast(pthread_cond_t* condition) noexcept {
  if (!is_shared(condition)) return EDGEDSM_NEXT(pthread_cond_broadcast)(condition);
  return signal_condition(condition, true);
}

}  // extern "C"
