// Futexes on shared words. libstdc++ builds futures, latches, semaphores and atomic waits on them.
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdarg>

#include "edgedsm/edgedsm.h"
#include "linux/next_symbol.hpp"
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

/// Calls that use neither a descriptor nor a path, and so mean the same on any node.
constexpr std::array local_calls{SYS_futex,       SYS_gettid,    SYS_getcpu,
                                 SYS_sched_yield, SYS_getrandom, SYS_clock_gettime};

}  // namespace

extern "C" long syscall(long number, ...) noexcept {
  std::array<long, 6> given{};
  va_list rest;
  va_start(rest, number);
  for (long& argument : given) argument = va_arg(rest, long);
  va_end(rest);
  if (const auto* const word = reinterpret_cast<const void*>(given[0]);
      number == SYS_futex && is_shared(word)) {
    const int error = futex(word, static_cast<int>(given[1]), static_cast<std::uint32_t>(given[2]),
                            reinterpret_cast<const timespec*>(given[3]));
    if (error != 0) errno = error;
    return error != 0 ? -1 : 0;
  }
  if (in_program() && this_node.number != 0 && std::ranges::count(local_calls, number) == 0)
    fail_with("syscall({}) is not carried to node 0: call the C library's function for it", number);
  return EDGEDSM_NEXT(syscall)(number, given[0], given[1], given[2], given[3], given[4], given[5]);
}
