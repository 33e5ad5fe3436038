// Read-write locks. As in the C library, readers go ahead of a writer that waits, so a thread may
// take a read lock that it holds already.
//
// The holders are counted in the object, under its monitor, so readers on different nodes would
// take turns. A worker that reads a lock which is seldom written therefore gets a *lease*. It then
// reads under a DSM lock of its own, whose token stays on its node. A writer ends each lease under
// that same lock.
#include <pthread.h>

#include <bitset>
#include <cerrno>

#include "core/locking.hpp"
#include "edgedsm/edgedsm.h"
#include "linux/next_symbol.hpp"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

/// Ending a lease costs a writer about as much as two counted reads.
constexpr std::uint16_t reads_before_leases = 8;
/// Each lease takes a record, so a node that has so many locks already is given no more.
constexpr std::size_t most_locks_for_leases = std::size_t{1} << 18;

/// Only the monitor's holder changes these. The C library's initialisers leave them all zero.
struct Holders {
  pthread_t writer;
  std::uint32_t readers;
  std::uint16_t waiting_writers;
  std::uint16_t reads_since_write;
  std::array<std::byte, 16> of_the_c_library;
  /// By worker. Later workers are always counted.
  std::bitset<128> leases;
};
static_assert(sizeof(Holders) <= offsetof(pthread_rwlock_t, __data.__flags) &&
              offsetof(Holders, leases) > offsetof(pthread_rwlock_t, __data.__shared));

Holders& holders_of(pthread_rwlock_t* lock) { return *reinterpret_cast<Holders*>(lock); }

/// The locks that the calling thread holds by its leases. Beyond these it is counted.
struct LeaseInUse {
  const pthread_rwlock_t* lock;
  std::size_t depth;
};
constinit thread_local std::array<LeaseInUse, 8> leases_in_use{};

LeaseInUse* use_of(const pthread_rwlock_t* lock) {
  const auto found = std::ranges::find(leases_in_use, lock, &LeaseInUse::lock);
  return found != leases_in_use.end() ? &*found : nullptr;
}

std::uintptr_t lease_key(const pthread_rwlock_t* lock, std::size_t worker) {
  return key_of(lock) | (worker + 1) << Locks::variant_shift;
}

bool take_lock_by(std::uintptr_t key, const Deadline& deadline) {
  const std::optional<Duration> left = deadline.left();
  if (!left) return take_lock(key), true;
  return in_runtime([=](Runtime& runtime) { return runtime.locks.try_lock_for(key, *left); });
}

bool read_by_lease(pthread_rwlock_t* lock, std::size_t worker) {
  const Running no_handlers(Running::runtime);
  const Holders& holders = holders_of(lock);
  if (LeaseInUse* const use = use_of(lock)) {
    if (!holders.leases[worker])
      fail_with("read-write lock {:#x} was made anew while this thread held it", key_of(lock));
    return ++use->depth, true;
  }
  LeaseInUse* const room = use_of(nullptr);
  if (room == nullptr || worker >= holders.leases.size() || !holders.leases[worker]) return false;
  take_lock(lease_key(lock, worker));
  // Only now is it certain that no writer has ended the lease.
  if (!holders.leases[worker]) return free_lock(lease_key(lock, worker)), false;
  invariant(holders.writer == 0, "a read-write lock has no writer while a lease lasts");
  *room = {lock, 1};
  return true;
}

bool end_read_by_lease(const pthread_rwlock_t* lock) {
  const Running no_handlers(Running::runtime);
  LeaseInUse* const use = use_of(lock);
  if (use == nullptr || --use->depth != 0) return use != nullptr;
  *use = {};
  free_lock(lease_key(lock, static_cast<std::size_t>(edsm_worker())));
  return true;
}

/// These two give `refusal` if the deadline comes.
int take_to_read(pthread_rwlock_t* lock, const Deadline& deadline, int refusal) {
  if (!deadline.is_valid()) return EINVAL;
  const auto worker = static_cast<std::size_t>(edsm_worker());
  if (read_by_lease(lock, worker)) return 0;
  const pthread_t self = pthread_self();
  const Monitor monitor(lock);
  Holders& holders = holders_of(lock);
  if (holders.writer == self && refusal != EBUSY) return EDEADLK;
  if (!monitor.wait_until([&] { return holders.writer == 0; }, deadline)) return refusal;
  ++holders.readers;
  if (holders.reads_since_write < reads_before_leases) {
    ++holders.reads_since_write;
  } else if (holders.waiting_writers == 0 && worker < holders.leases.size() &&
             this_node.runtime->locks.count() < most_locks_for_leases) {
    holders.leases[worker] = true;
  }
  return 0;
}

// It holds one lease's lock at a time, so the other readers go on while it waits for one.
bool end_leases(pthread_rwlock_t* lock, const decltype(Holders::leases)& leases,
                const Deadline& deadline) {
  for (std::size_t worker = 0; worker < leases.size(); ++worker) {
    if (!leases[worker]) continue;
    if (!take_lock_by(lease_key(lock, worker), deadline)) return false;
    {
      const Monitor monitor(lock);
      holders_of(lock).leases[worker] = false;
    }
    free_lock(lease_key(lock, worker));
  }
  return true;
}

int take_to_write(pthread_rwlock_t* lock, const Deadline& deadline, int refusal) {
  if (!deadline.is_valid()) return EINVAL;
  const pthread_t self = pthread_self();
  Holders& holders = holders_of(lock);
  const auto finish_waiting = [&](const Monitor& monitor, bool has_ended_leases) {
    const auto is_free = [&] { return holders.writer == 0 && holders.readers == 0; };
    const bool is_taken = has_ended_leases && monitor.wait_until(is_free, deadline);
    --holders.waiting_writers;
    if (!is_taken) return refusal;
    invariant(holders.leases.none(), "a writer has ended every lease");
    holders.writer = self;
    holders.reads_since_write = 0;
    return 0;
  };
  decltype(holders.leases) leases;
  {
    const Monitor monitor(lock);
    if (holders.writer == self && refusal != EBUSY) return EDEADLK;
    // No lease begins while a writer waits.
    ++holders.waiting_writers;
    leases = holders.leases;
    if (leases.none()) return finish_waiting(monitor, true);
  }
  const bool has_ended_leases = end_leases(lock, leases, deadline);
  return finish_waiting(Monitor(lock), has_ended_leases);
}

}  // namespace

extern "C" {

int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_rdlock)(lock);
  return take_to_read(lock, {}, 0);
}
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_wrlock)(lock);
  return take_to_write(lock, {}, 0);
}
int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_tryrdlock)(lock);
  return take_to_read(lock, Deadline::past(), EBUSY);
}
int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_trywrlock)(lock);
  return take_to_write(lock, Deadline::past(), EBUSY);
}
int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock,
                               const timespec* time) noexcept {
  if (!is_shared(lock))
    return EDGEDSM_NEXT(pthread_rwlock_clockrdlock)(lock, clock, private_copy(time));
  return take_to_read(lock, {clock, time}, ETIMEDOUT);
}
int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                               const timespec* time) noexcept {
  if (!is_shared(lock))
    return EDGEDSM_NEXT(pthread_rwlock_clockwrlock)(lock, clock, private_copy(time));
  return take_to_write(lock, {clock, time}, ETIMEDOUT);
}
int pthread_rwlock_timedrdlock(pthread_rwlock_t* lock, const timespec* time) noexcept {
  return pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, time);
}
int pthread_rwlock_timedwrlock(pthread_rwlock_t* lock, const timespec* time) noexcept {
  return pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, time);
}

int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_unlock)(lock);
  if (end_read_by_lease(lock)) return 0;
  const pthread_t self = pthread_self();
  const Monitor monitor(lock);
  Holders& holders = holders_of(lock);
  if (holders.writer == self) {
    holders.writer = 0;
  } else if (holders.readers != 0) {
    --holders.readers;
  } else if (holders.leases.any()) {
    fail_with("read-write lock {:#x} is unlocked by a thread that does not hold it", key_of(lock));
  } else {
    return EPERM;
  }
  if (holders.readers == 0) monitor.wake_all();
  return 0;
}

}  // extern "C"
