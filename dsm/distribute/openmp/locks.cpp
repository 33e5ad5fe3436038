// Critical sections and OpenMP's locks, on the DSM's. These are known by address and never touched.
#include <algorithm>

#include "openmp/member.hpp"
#include "runtime/runtime.hpp"

namespace edgedsm::openmp {
namespace {

// Nothing lies in the first pages, so these addresses are no object's.
edsm_lock_t* unnamed_critical() { return reinterpret_cast<edsm_lock_t*>(0x1000); }
edsm_lock_t* atomic_fallback() { return reinterpret_cast<edsm_lock_t*>(0x1008); }

/// How many simple locks the thread holds.
constinit thread_local std::size_t locks_held = 0;

bool try_lock(edsm_lock_t* lock) {
  return distribute::in_runtime(
      [lock](Runtime& runtime) { return runtime.locks.try_lock(address_of(lock)); });
}

bool holds(edsm_lock_t* lock) {
  return locks_held != 0 && distribute::in_runtime([lock](Runtime& runtime) {
           return runtime.locks.held_by_caller(address_of(lock));
         });
}

struct HeldNestLock {
  edsm_lock_t* lock;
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

HeldNestLock* find_held(edsm_lock_t* lock) {
  const auto found = std::ranges::find(held_nest_locks(), lock, &HeldNestLock::lock);
  return found != held_nest_locks().end() ? &*found : nullptr;
}

/// Returns the new count, or zero if the lock is taken and the caller would not wait.
int enter_nest_lock(edsm_lock_t* lock, bool wait) {
  const Task* const task = member().task;
  if (HeldNestLock* held = find_held(lock); held != nullptr && held->owner == task)
    return ++held->count;
  if (wait) edsm_lock(lock);
  if (!wait && !try_lock(lock)) return 0;
  held_nest_locks().push_back({lock, task, 1});
  return 1;
}

}  // namespace

extern "C" {

void GOMP_critical_start() { edsm_lock(unnamed_critical()); }
void GOMP_critical_end() { edsm_unlock(unnamed_critical()); }
void GOMP_critical_name_start(edsm_lock_t* name) { edsm_lock(name); }
void GOMP_critical_name_end(edsm_lock_t* name) { edsm_unlock(name); }
void GOMP_atomic_start() { edsm_lock(atomic_fallback()); }
void GOMP_atomic_end() { edsm_unlock(atomic_fallback()); }

void omp_set_lock(edsm_lock_t* lock) {
  edsm_lock(lock);
  ++locks_held;
}
void omp_unset_lock(edsm_lock_t* lock) {
  edsm_unlock(lock);
  --locks_held;
}
int omp_test_lock(edsm_lock_t* lock) {
  if (!try_lock(lock)) return 0;
  ++locks_held;
  return 1;
}
// A free lock needs no making. But one that went out of scope while it was set may have been here.
void omp_init_lock(edsm_lock_t* lock) {
  if (holds(lock)) omp_unset_lock(lock);
}
void omp_init_lock_with_hint(edsm_lock_t* lock, int /*hint*/) { omp_init_lock(lock); }
void omp_destroy_lock(edsm_lock_t* lock) { omp_init_lock(lock); }

void omp_set_nest_lock(edsm_lock_t* lock) { enter_nest_lock(lock, true); }
int omp_test_nest_lock(edsm_lock_t* lock) { return enter_nest_lock(lock, false); }
void omp_unset_nest_lock(edsm_lock_t* lock) {
  HeldNestLock* const held = find_held(lock);
  if (held == nullptr)
    fail_with("omp_unset_nest_lock: the caller does not hold lock {:#x}", address_of(lock));
  if (--held->count != 0) return;
  *held = held_nest_locks().back();
  held_nest_locks().pop_back();
  edsm_unlock(lock);
}

void omp_init_nest_lock(edsm_lock_t* lock) {
  while (find_held(lock) != nullptr) omp_unset_nest_lock(lock);
}
void omp_init_nest_lock_with_hint(edsm_lock_t* lock, int /*hint*/) { omp_init_nest_lock(lock); }
void omp_destroy_nest_lock(edsm_lock_t* lock) { omp_init_nest_lock(lock); }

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
