// Read-write locks. As in the C library, readers go ahead of a writer that waits, so a thread may
// take a read lock that it holds already.
#include <pthread.h>

#include <cerrno>

#include "linux/next_symbol.hpp"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

/// The C library's initialisers all leave these bytes zero.
struct ReadersAndWriter {
  pthread_t writer;
  std::size_t readers;
};

enum class Role : bool { reader, writer };

ReadersAndWriter& holders_of(pthread_rwlock_t* lock) {
  return *reinterpret_cast<ReadersAndWriter*>(lock);
}

/// Gives `refusal` if the deadline comes.
int take_rwlock(pthread_rwlock_t* lock, Role role, const Deadline& deadline, int refusal) {
  if (!deadline.is_valid()) return EINVAL;
  const pthread_t self = pthread_self();
  const Monitor monitor(lock);
  ReadersAndWriter& holders = holders_of(lock);
  if (holders.writer == self && refusal != EBUSY) return EDEADLK;
  const auto is_open = [&] {
    return holders.writer == 0 && (role == Role::reader || holders.readers == 0);
  };
  if (!monitor.wait_until(is_open, deadline)) return refusal;
  if (role == Role::reader) {
    ++holders.readers;
  } else {
    holders.writer = self;
  }
  return 0;
}

}  // namespace

extern "C" {

int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_rdlock)(lock);
  return take_rwlock(lock, Role::reader, {}, 0);
}
int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_wrlock)(lock);
  return take_rwlock(lock, Role::writer, {}, 0);
}
int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_tryrdlock)(lock);
  return take_rwlock(lock, Role::reader, Deadline::past(), EBUSY);
}
int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_trywrlock)(lock);
  return take_rwlock(lock, Role::writer, Deadline::past(), EBUSY);
}
int pthread_rwlock_clockrdlock(pthread_rwlock_t* lock, clockid_t clock,
                               const timespec* time) noexcept {
  if (!is_shared(lock))
    return EDGEDSM_NEXT(pthread_rwlock_clockrdlock)(lock, clock, private_copy(time));
  return take_rwlock(lock, Role::reader, {clock, time}, ETIMEDOUT);
}
int pthread_rwlock_clockwrlock(pthread_rwlock_t* lock, clockid_t clock,
                               const timespec* time) noexcept {
  if (!is_shared(lock))
    return EDGEDSM_NEXT(pthread_rwlock_clockwrlock)(lock, clock, private_copy(time));
  return take_rwlock(lock, Role::writer, {clock, time}, ETIMEDOUT);
}
int pthread_rwlock_timedrdlock(pthread_rwlock_t* lock, const timespec* time) noexcept {
  return pthread_rwlock_clockrdlock(lock, CLOCK_REALTIME, time);
}
int pthread_rwlock_timedwrlock(pthread_rwlock_t* lock, const timespec* time) noexcept {
  return pthread_rwlock_clockwrlock(lock, CLOCK_REALTIME, time);
}

int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  if (!is_shared(lock)) return EDGEDSM_NEXT(pthread_rwlock_unlock)(lock);
  const pthread_t self = pthread_self();
  const Monitor monitor(lock);
  ReadersAndWriter& holders = holders_of(lock);
  if (holders.writer == self) {
    holders.writer = 0;
  } else if (holders.readers != 0) {
    --holders.readers;
  } else {
    return EPERM;
  }
  if (holders.readers == 0) monitor.wake_all();
  return 0;
}

}  // extern "C"
