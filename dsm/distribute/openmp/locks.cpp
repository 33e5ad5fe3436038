// Critical sections and OpenMP's locks. Each uses the first four bytes of the program's object.
#include <algorithm>

#include "openmp/exclusion.hpp"
#include "openmp/member.hpp"

namespace edgedsm::openmp {
namespace {

struct HeldNestLock {
  LockWord* lock;
  const Task* owner;
  int count;
};
using HeldNestLocks = std::vector<HeldNestLock, PrivateAllocator<HeldNestLock>>;

/// Tasks stay on their threads, so a thread's own list says all that it needs to know.
HeldNestLocks& held_nest_locks() {
  static constinit thread_local HeldNestLocks* held = nullptr;
  if (held == nullptr) held = new_private<HeldNestLocks>();
  return *held;
}

HeldNestLock* find_held(LockWord* lock) {
  const auto found = std::ranges::find(held_nest_locks(), lock, &HeldNestLock::lock);
  return found != held_nest_locks().end() ? &*found : nullptr;
}

/// Returns the new count, or zero if the lock is taken and the caller would not wait.
int enter_nest_lock(LockWord* lock, bool wait) {
  const Task* const task = member().task;
  if (HeldNestLock* held = find_held(lock); held != nullptr && held->owner == task)
    return ++held->count;
  if (wait) lock->lock();
  if (!wait && !lock->try_lock()) return 0;
  held_nest_locks().push_back({lock, task, 1});
  return 1;
}

}  // namespace

extern "C" {

void GOMP_critical_start() { unnamed_critical().lock(); }
void GOMP_critical_end() { unnamed_critical().unlock(); }
void GOMP_critical_name_start(LockWord* name) { name->lock(); }
void GOMP_critical_name_end(LockWord* name) { name->unlock(); }
void GOMP_atomic_start() { atomic_fallback().lock(); }
void GOMP_atomic_end() { atomic_fallback().unlock(); }

void omp_init_lock(LockWord* lock) { lock->reset(); }
void omp_init_lock_with_hint(LockWord* lock, int /*hint*/) { lock->reset(); }
void omp_destroy_lock(LockWord* lock) { lock->destroy(); }
void omp_set_lock(LockWord* lock) { lock->lock(); }
void omp_unset_lock(LockWord* lock) { lock->unlock(); }
int omp_test_lock(LockWord* lock) { return lock->try_lock() ? 1 : 0; }

void omp_set_nest_lock(LockWord* lock) { enter_nest_lock(lock, true); }
int omp_test_nest_lock(LockWord* lock) { return enter_nest_lock(lock, false); }
void omp_unset_nest_lock(LockWord* lock) {
  HeldNestLock* const held = find_held(lock);
  if (held == nullptr)
    fail_with("omp_unset_nest_lock: the caller does not hold lock {:#x}", address_of(lock));
  if (--held->count != 0) return;
  *held = held_nest_locks().back();
  held_nest_locks().pop_back();
  lock->unlock();
}

void omp_init_nest_lock(LockWord* lock) {
  while (find_held(lock) != nullptr) omp_unset_nest_lock(lock);
  lock->reset();
}
void omp_init_nest_lock_with_hint(LockWord* lock, int /*hint*/) { omp_init_nest_lock(lock); }
void omp_destroy_nest_lock(LockWord* lock) {
  omp_init_nest_lock(lock);
  lock->destroy();
}

// Fortran passes a lock by address too.
#define EDGEDSM_ALSO_IN_FORTRAN(name) [[gnu::alias(#name)]] decltype(name) name##_;
EDGEDSM_ALSO_IN_FORTRAN(omp_init_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_init_lock_with_hint)
EDGEDSM_ALSO_IN_FORTRAN(omp_destroy_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_set_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_unset_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_test_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_init_nest_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_init_nest_lock_with_hint)
EDGEDSM_ALSO_IN_FORTRAN(omp_destroy_nest_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_set_nest_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_unset_nest_lock)
EDGEDSM_ALSO_IN_FORTRAN(omp_test_nest_lock)

}  // extern "C"

}  // namespace edgedsm::openmp
