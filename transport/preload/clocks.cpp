// The program's clocks and sleeps, in virtual time. Until a process has joined its job, and in its
// children, every wrapper of this library only passes the call on.
#include <sched.h>
#include <sys/resource.h>
#include <sys/time.h>

#include "next.hpp"

using namespace multiedge;
using namespace multiedge::virtual_time;

namespace {

[[gnu::constructor]] void announce_wrappers() { seat.preloaded = true; }

/// False if the caller has no virtual clock.
bool slept(Time time) {
  ThreadClock* clock = ThreadClock::own();
  if (clock != nullptr) clock->sleep_until(clock->now() + time);
  return clock != nullptr;
}

timeval timeval_of(Time time) { return {time / 1s, time % 1s / 1us}; }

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
  if (time != nullptr && is_valid(*time) && slept(time_of(*time))) return 0;
  return MULTIEDGE_NEXT(nanosleep)(time, left);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  const bool known = clock == CLOCK_REALTIME || clock == CLOCK_MONOTONIC ||
                     clock == CLOCK_BOOTTIME || clock == CLOCK_TAI;
  if (known && time != nullptr && is_valid(*time)) {
    const Time now = (flags & TIMER_ABSTIME) != 0 ? read(clock).value_or(Time()) : Time();
    if (slept(time_of(*time) - now)) return 0;
  }
  return MULTIEDGE_NEXT(clock_nanosleep)(clock, flags, time, left);
}

int usleep(useconds_t time) {
  return slept(std::chrono::microseconds(time)) ? 0 : MULTIEDGE_NEXT(usleep)(time);
}

unsigned sleep(unsigned time) {
  return slept(std::chrono::seconds(time)) ? 0 : MULTIEDGE_NEXT(sleep)(time);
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
