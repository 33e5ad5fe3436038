// The program's clocks and sleeps, in virtual time. Until a process has joined its job, and in its
// children, every wrapper of this library only passes the call on.
#include <sched.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/times.h>
#include <threads.h>

#include "expiry.hpp"
#include "next.hpp"

using namespace multiedge;
using namespace multiedge::virtual_time;

namespace {

[[gnu::constructor]] void announce_wrappers() { seat.preloaded = true; }

/// Gives zero, or EINTR with the rest of the time in `left`. Nothing if the caller has no virtual
/// clock.
std::optional<int> sleep_for(Time time, timespec* left = nullptr) {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return std::nullopt;
  const Time deadline = clock->now() + time;
  if (sleeps_through(*clock, deadline)) return 0;
  if (left != nullptr) *left = timespec_of(std::max(deadline - clock->now(), Time()));
  return EINTR;
}

int result_of(int error) {
  if (error != 0) errno = error;
  return error != 0 ? -1 : 0;
}

}  // namespace

extern "C" {

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  const std::optional<Time> time = read(clock);
  if (!time) return MULTIEDGE_NEXT(clock_gettime)(clock, now);
  *now = timespec_of(*time);
  return 0;
}

int gettimeofday(timeval* now, void* zone) noexcept {
  const std::optional<Time> time = read(CLOCK_REALTIME);
  const int result = !time || zone != nullptr ? MULTIEDGE_NEXT(gettimeofday)(now, zone) : 0;
  // The header says that it is never null, but the call allows that.
  timeval* const volatile wanted = now;
  if (time && wanted != nullptr) *now = timeval_of(*time);
  return result;
}

time_t time(time_t* copy) noexcept {
  const std::optional<Time> now = read(CLOCK_REALTIME);
  if (!now) return MULTIEDGE_NEXT(time)(copy);
  if (copy != nullptr) *copy = *now / 1s;
  return *now / 1s;
}

int timespec_get(timespec* now, int base) noexcept {
  if (base != TIME_UTC) return MULTIEDGE_NEXT(timespec_get)(now, base);
  return clock_gettime(CLOCK_REALTIME, now) == 0 ? base : 0;
}

clock_t clock() noexcept {
  const std::optional<Time> used = read(CLOCK_PROCESS_CPUTIME_ID);
  return used ? *used / (Time(1s) / CLOCKS_PER_SEC) : MULTIEDGE_NEXT(clock)();
}

clock_t times(tms* usage) noexcept {
  const clock_t result = MULTIEDGE_NEXT(times)(usage);
  const std::optional<Time> now = read(CLOCK_MONOTONIC);
  if (!now) return result;
  const Time tick = Time(1s) / sysconf(_SC_CLK_TCK);
  // The header says that it is never null, but the call allows that.
  if (tms* const volatile wanted = usage; wanted != nullptr) {
    usage->tms_utime = read(CLOCK_PROCESS_CPUTIME_ID).value_or(Time()) / tick;
    usage->tms_stime = 0;
  }
  return *now / tick;
}

int getrusage(int who, rusage* usage) noexcept {
  const int result = MULTIEDGE_NEXT(getrusage)(who, usage);
  if (result != 0 || who == RUSAGE_CHILDREN) return result;
  if (const auto used =
          read(who == RUSAGE_SELF ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID)) {
    usage->ru_utime = timeval_of(*used);
    usage->ru_stime = {};
  }
  return result;
}

int nanosleep(const timespec* time, timespec* left) {
  if (time != nullptr && is_valid(*time)) {
    if (const auto error = sleep_for(time_of(*time), left)) return result_of(*error);
  }
  return MULTIEDGE_NEXT(nanosleep)(time, left);
}

int thrd_sleep(const timespec* time, timespec* left) {
  if (time != nullptr && is_valid(*time)) {
    if (const auto error = sleep_for(time_of(*time), left)) return *error != 0 ? -1 : 0;
  }
  return MULTIEDGE_NEXT(thrd_sleep)(time, left);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (is_wall_clock(clock) && time != nullptr && is_valid(*time)) {
    const bool absolute = (flags & TIMER_ABSTIME) != 0;
    const Time now = absolute ? read(clock).value_or(Time()) : Time();
    if (const auto error = sleep_for(time_of(*time) - now, absolute ? nullptr : left))
      return *error;
  }
  return MULTIEDGE_NEXT(clock_nanosleep)(clock, flags, time, left);
}

int usleep(useconds_t time) {
  const std::optional<int> error = sleep_for(std::chrono::microseconds(time));
  return error ? result_of(*error) : MULTIEDGE_NEXT(usleep)(time);
}

unsigned sleep(unsigned time) {
  timespec left{};
  if (!sleep_for(std::chrono::seconds(time), &left)) return MULTIEDGE_NEXT(sleep)(time);
  return static_cast<unsigned>(left.tv_sec);
}

int sched_yield() noexcept {
  ThreadClock* clock = ThreadClock::own();
  if (clock == nullptr) return MULTIEDGE_NEXT(sched_yield)();
  clock->yield();
  // The thread that the caller spins for may have its turn already, and lack only the host's core.
  const Unclocked unclocked;
  return MULTIEDGE_NEXT(sched_yield)();
}

}  // extern "C"
