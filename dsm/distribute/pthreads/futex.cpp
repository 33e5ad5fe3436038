// Futexes on shared words. libstdc++ builds futures, latches, semaphores and atomic waits on them.
#include "pthreads/futex.hpp"

#include <linux/futex.h>

#include <cerrno>

#include "edgedsm/edgedsm.h"
#include "pthreads/monitor.hpp"

using namespace edgedsm;
using namespace edgedsm::distribute;

namespace {

/// These return an error's number, or zero.
int futex_wait(const void* word, std::uint32_t expected, const Deadline& deadline) {
  if (!deadline.is_valid()) return EINVAL;
  const Monitor monitor(word);
  if (edsm_atomic_load(word, sizeof expected) != expected) return EAGAIN;
  return monitor.wait(deadline) ? 0 : ETIMEDOUT;
}

int futex_wake(const void* word, bool all) {
  const Monitor monitor(word);
  all ? monitor.wake_all() : monitor.wake_one();
  return 0;
}

// A futex may wake for no reason, so a wake-up for some of the waiters goes to them all.
int futex(const void* word, int operation, std::uint32_t value, const timespec* time) {
  const clockid_t clock =
      (operation & FUTEX_CLOCK_REALTIME) != 0 ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
      return futex_wait(word, value, time != nullptr ? Deadline::after(*time) : Deadline());
    case FUTEX_WAIT_BITSET:
      return futex_wait(word, value, {clock, time});
    case FUTEX_WAKE:
      return futex_wake(word, value > 1);
    case FUTEX_WAKE_BITSET:
      return futex_wake(word, true);
    default:
      fail_with("futex operation {} is not carried across nodes", operation & FUTEX_CMD_MASK);
  }
}

}  // namespace

long edgedsm::distribute::shared_futex(const void* word, int operation, std::uint32_t value,
                                       const timespec* time) {
  const int error = futex(word, operation, value, time);
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}
