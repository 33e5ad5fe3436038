// POSIX semaphores, on the DSM's own.
#include <semaphore.h>

#include <cerrno>
#include <climits>

#include "linux/next_symbol.hpp"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

constexpr Duration slice = std::chrono::milliseconds(20);

int refuse_with(int error) {
  errno = error;
  return -1;
}

/// Fails with `refusal` if the deadline comes.
int take_semaphore(sem_t* semaphore, const Deadline& deadline, int refusal) {
  if (!deadline.is_valid()) return refuse_with(EINVAL);
  const unsigned interruptions = this_recipient.interruptions;
  for (;;) {
    // A signal cannot end the wait for a condition, so a program with handlers waits in slices.
    // Between them the thread is its own again, and a handler can jump out of the wait.
    const std::optional<Duration> left = deadline.left();
    const bool is_last = !is_relay_wanted() || left.value_or(Duration::max()) <= slice;
    if (in_runtime([key = key_of(semaphore), time = is_last ? left : slice](Runtime& runtime) {
          return runtime.semaphores.wait(key, time);
        }))
      return 0;
    if (is_last) return refuse_with(refusal);
    if (this_recipient.interruptions != interruptions) return refuse_with(EINTR);
  }
}

}  // namespace

extern "C" {

int sem_init(sem_t* semaphore, int between_processes, unsigned count) noexcept {
  if (!is_shared(semaphore)) return EDGEDSM_NEXT(sem_init)(semaphore, between_processes, count);
  if (count > INT_MAX) return refuse_with(EINVAL);
  *reinterpret_cast<std::uint64_t*>(semaphore) = count;
  return 0;
}
int sem_wait(sem_t* semaphore) {
  if (!is_shared(semaphore)) return EDGEDSM_NEXT(sem_wait)(semaphore);
  return take_semaphore(semaphore, {}, 0);
}
int sem_trywait(sem_t* semaphore) noexcept {
  if (!is_shared(semaphore)) return EDGEDSM_NEXT(sem_trywait)(semaphore);
  return take_semaphore(semaphore, Deadline::past(), EAGAIN);
}
int sem_clockwait(sem_t* semaphore, clockid_t clock, const timespec* time) {
  if (!is_shared(semaphore))
    return EDGEDSM_NEXT(sem_clockwait)(semaphore, clock, private_copy(time));
  return take_semaphore(semaphore, {clock, time}, ETIMEDOUT);
}
int sem_timedwait(sem_t* semaphore, const timespec* time) {
  return sem_clockwait(semaphore, CLOCK_REALTIME, time);
}
int sem_post(sem_t* semaphore) noexcept {
  if (!is_shared(semaphore)) return EDGEDSM_NEXT(sem_post)(semaphore);
  const bool has_posted = in_runtime([key = key_of(semaphore)](Runtime& runtime) {
    return runtime.semaphores.post(key, INT_MAX);
  });
  return has_posted ? 0 : refuse_with(EOVERFLOW);
}
int sem_getvalue(sem_t* semaphore, int* count) noexcept {
  if (!is_shared(semaphore)) return EDGEDSM_NEXT(sem_getvalue)(semaphore, count);
  *count = static_cast<int>(in_runtime(
      [key = key_of(semaphore)](Runtime& runtime) { return runtime.semaphores.count(key); }));
  return 0;
}

}  // extern "C"
