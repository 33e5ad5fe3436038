// The calls that set and read the program's timers. Timers on a CPU clock are left to the kernel.
#include <sys/time.h>
#include <sys/timerfd.h>

#include <cstdio>
#include <cstdlib>

#include "expiry.hpp"

namespace multiedge::virtual_time {
namespace {

int fail_with(int error) {
  errno = error;
  return -1;
}

[[noreturn]] void give_up(const char* cause) {
  dprintf(STDERR_FILENO, "edgedsm: virtual time cannot run the program's timer: %s\n", cause);
  std::abort();
}

/// Waits until every earlier expiry has happened, and gives the time.
Time now_in_order() {
  order();
  return ThreadClock::best_now();
}

bool is_valid_setting(const itimerspec& setting) {
  return is_valid(setting.it_value) && is_valid(setting.it_interval);
}

itimerspec setting_of(const Timer& timer, Time now) {
  // Zero would say that the timer is stopped, and the coarsest call gives microseconds.
  const Time left = timer.due == never ? Time() : std::max<Time>(timer.due - now, 1us);
  return {timespec_of(timer.interval), timespec_of(left)};
}

/// Returns the old setting.
itimerspec set(Timer& timer, const itimerspec& setting, bool absolute, Time now) {
  const itimerspec old = setting_of(timer, now);
  const Time value = time_of(setting.it_value);
  const bool calendar = timer.clock == CLOCK_REALTIME || timer.clock == CLOCK_TAI;
  const Time zero = !absolute ? now : calendar ? -seat.board->plan().calendar_offset : Time();
  timer.due = value == Time() ? never : zero + value;
  timer.interval = time_of(setting.it_interval);
  timer.overruns = 0;
  return old;
}

/// The end of each call that has set a timer.
template <class Setting>
int finish_setting(const Setting& was, Setting* old) {
  if (!call_keeper()) give_up("no thread could be made for it");
  if (old != nullptr) *old = was;
  return 0;
}

itimerval coarse(const itimerspec& setting) {
  return {timeval_of(time_of(setting.it_interval)), timeval_of(time_of(setting.it_value))};
}

timespec fine(const timeval& time) {
  const bool is_in_range = time.tv_usec >= 0 && time.tv_usec < 1'000'000;
  return {time.tv_sec, is_in_range ? time.tv_usec * 1000 : -1};
}

Timer* timer_with(const Timers& timers, time_t mark) {
  const auto found = std::ranges::find(timers.all(), mark, &Timer::mark);
  return mark != 0 && found != timers.all().end() ? &*found : nullptr;
}

// The kernel cannot use the DSM's memory, and no fault may come under the table's lock. So these
// work on copies of their arguments.

int virtual_setitimer(int which, const itimerval* given, itimerval* old) {
  const itimerval value = given != nullptr ? *given : itimerval{};
  itimerval was{};
  if (which != ITIMER_REAL) {
    const int result =
        MULTIEDGE_HOST(setitimer)(static_cast<__itimer_which_t>(which), &value, &was);
    if (result == 0 && old != nullptr) *old = was;
    return result;
  }
  itimerspec setting{fine(value.it_interval), fine(value.it_value)};
  if (!is_valid_setting(setting)) return fail_with(EINVAL);
  if (time_of(setting.it_value) == Time()) setting = {};
  const Time now = now_in_order();
  was = coarse(set(Timers().alarm(), setting, false, now));
  return finish_setting(was, old);
}

int virtual_getitimer(int which, itimerval* result) {
  itimerval value{};
  if (which == ITIMER_REAL) {
    const Time now = now_in_order();
    value = coarse(setting_of(Timers().alarm(), now));
  } else if (MULTIEDGE_HOST(getitimer)(static_cast<__itimer_which_t>(which), &value) != 0) {
    return -1;
  }
  if (result == nullptr) return fail_with(EFAULT);
  *result = value;
  return 0;
}

unsigned virtual_alarm(unsigned seconds) {
  const itimerval value{.it_value = {seconds, 0}};
  itimerval old{};
  virtual_setitimer(ITIMER_REAL, &value, &old);
  // The kernel rounds to the nearest second, but never to zero.
  const auto [whole, micros] = old.it_value;
  return static_cast<unsigned>(whole + (micros >= 500'000 || (whole == 0 && micros != 0) ? 1 : 0));
}

useconds_t virtual_ualarm(useconds_t first, useconds_t interval) {
  const itimerval value{{0, interval}, {0, first}};
  itimerval old{};
  if (virtual_setitimer(ITIMER_REAL, &value, &old) != 0) return static_cast<useconds_t>(-1);
  return static_cast<useconds_t>(old.it_value.tv_sec * 1'000'000 + old.it_value.tv_usec);
}

int virtual_timer_create(clockid_t clock, sigevent* given, timer_t* result) {
  Timer timer{.kind = Timer::Kind::posix, .clock = clock};
  if (given != nullptr) timer.event = *given;
  sigevent* const event = given != nullptr ? &timer.event : nullptr;
  const bool starts_thread = event != nullptr && event->sigev_notify == SIGEV_THREAD;
  timer_t id{};
  if (!is_wall_clock(clock) || !starts_thread) {
    // For a timer that will be virtual, this only has the kernel check the event.
    if (MULTIEDGE_HOST(timer_create)(clock, event, &id) != 0) return -1;
    if (is_wall_clock(clock)) MULTIEDGE_HOST(timer_delete)(id);
  } else if (event->sigev_notify_attributes != nullptr) {
    pthread_attr_getstacksize(event->sigev_notify_attributes, &timer.stack_bytes);
  }
  if (is_wall_clock(clock)) {
    const Timers timers;
    Timer* const added = timers.add(timer);
    if (added == nullptr) return fail_with(EAGAIN);
    if (event == nullptr) {
      added->event = timers.alarm().event;
      added->event.sigev_value.sival_ptr = added;
    }
    id = added;
  }
  *result = id;
  return 0;
}

/// Calls `act` with the timer, under the table's lock. False if it is not a virtual one.
bool with_timer(timer_t id, const auto& act) {
  const Timers timers;
  Timer* const timer = timers.find(id);
  if (timer != nullptr) act(*timer);
  return timer != nullptr;
}

int virtual_timer_settime(timer_t id, int flags, const itimerspec* given, itimerspec* old) {
  if (given == nullptr || !is_valid_setting(*given)) return fail_with(EINVAL);
  const itimerspec setting = time_of(given->it_value) == Time() ? itimerspec{} : *given;
  const Time now = now_in_order();
  itimerspec was{};
  if (with_timer(id, [&](Timer& timer) {
        was = set(timer, setting, (flags & TIMER_ABSTIME) != 0, now);
      })) {
    return finish_setting(was, old);
  }
  const int result = MULTIEDGE_HOST(timer_settime)(id, flags, &setting, &was);
  if (result == 0 && old != nullptr) *old = was;
  return result;
}

int virtual_timer_gettime(timer_t id, itimerspec* result) {
  const Time now = now_in_order();
  itimerspec setting{};
  if (!with_timer(id, [&](Timer& timer) { setting = setting_of(timer, now); }) &&
      MULTIEDGE_HOST(timer_gettime)(id, &setting) != 0) {
    return -1;
  }
  if (result == nullptr) return fail_with(EFAULT);
  *result = setting;
  return 0;
}

int virtual_timer_getoverrun(timer_t id) {
  int overruns = 0;
  return with_timer(id, [&](Timer& timer) { overruns = timer.overruns; })
             ? overruns
             : MULTIEDGE_HOST(timer_getoverrun)(id);
}

int virtual_timer_delete(timer_t id) {
  order();
  return with_timer(id, [](Timer& timer) { timer = {}; }) ? 0 : MULTIEDGE_HOST(timer_delete)(id);
}

int virtual_timerfd_settime(int file, int flags, const itimerspec* given, itimerspec* old) {
  if (given == nullptr) return fail_with(EFAULT);
  const itimerspec setting = *given;
  if (!is_valid_setting(setting) || (flags & ~(TFD_TIMER_ABSTIME | TFD_TIMER_CANCEL_ON_SET)) != 0) {
    return fail_with(EINVAL);
  }
  if (!mark_of(file)) return -1;
  const std::optional<clockid_t> clock = clock_of(file);
  if (!clock || !can_add_ticks(file))
    give_up("a timerfd needs /proc, and a kernel with CONFIG_CHECKPOINT_RESTORE");
  const Time now = now_in_order();
  itimerspec was{};
  {
    static constinit time_t last_mark = 0;
    const Timers timers;
    Timer* timer = timer_with(timers, mark_of(file).value_or(0));
    if (timer == nullptr) timer = timers.add({.kind = Timer::Kind::file, .mark = ++last_mark});
    if (timer == nullptr) return fail_with(ENOMEM);
    timer->file = file;
    timer->clock = *clock == CLOCK_REALTIME_ALARM ? CLOCK_REALTIME : *clock;
    // This also clears the unread ticks, as any setting does.
    const itimerspec marked{.it_interval = {timer->mark, 0}};
    MULTIEDGE_HOST(timerfd_settime)(file, 0, &marked, nullptr);
    was = set(*timer, setting, (flags & TFD_TIMER_ABSTIME) != 0, now);
    if (timer->due == never) *timer = {};
  }
  return finish_setting(was, old);
}

int virtual_timerfd_gettime(int file, itimerspec* result) {
  const std::optional<time_t> mark = mark_of(file);
  if (!mark) return -1;
  if (result == nullptr) return fail_with(EFAULT);
  const Time now = now_in_order();
  itimerspec setting{};
  if (const Timers timers; const Timer* timer = timer_with(timers, *mark))
    setting = setting_of(*timer, now);
  *result = setting;
  return 0;
}

void* find_timer_call(std::string_view name) {
#define MULTIEDGE_OFFER(call) \
  if (name == #call) return reinterpret_cast<void*>(virtual_##call)
  MULTIEDGE_OFFER(alarm);
  MULTIEDGE_OFFER(ualarm);
  MULTIEDGE_OFFER(setitimer);
  MULTIEDGE_OFFER(getitimer);
  MULTIEDGE_OFFER(timer_create);
  MULTIEDGE_OFFER(timer_settime);
  MULTIEDGE_OFFER(timer_gettime);
  MULTIEDGE_OFFER(timer_getoverrun);
  MULTIEDGE_OFFER(timer_delete);
  MULTIEDGE_OFFER(timerfd_settime);
  MULTIEDGE_OFFER(timerfd_gettime);
  return nullptr;
}

[[gnu::constructor]] void offer_timer_calls() { seat.timer_call = find_timer_call; }

bool runs_timers_here() { return is_on() && !seat.timer_calls_are_relayed; }

}  // namespace
}  // namespace multiedge::virtual_time

using namespace multiedge::virtual_time;

#define MULTIEDGE_TIMER_CALL(call, ...) \
  (runs_timers_here() ? virtual_##call(__VA_ARGS__) : MULTIEDGE_NEXT(call)(__VA_ARGS__))

extern "C" {

unsigned alarm(unsigned seconds) noexcept { return MULTIEDGE_TIMER_CALL(alarm, seconds); }

useconds_t ualarm(useconds_t first, useconds_t interval) noexcept {
  return MULTIEDGE_TIMER_CALL(ualarm, first, interval);
}

int setitimer(__itimer_which_t which, const itimerval* value, itimerval* old) noexcept {
  return MULTIEDGE_TIMER_CALL(setitimer, which, value, old);
}

int getitimer(__itimer_which_t which, itimerval* value) noexcept {
  return MULTIEDGE_TIMER_CALL(getitimer, which, value);
}

int timer_create(clockid_t clock, sigevent* event, timer_t* id) noexcept {
  return MULTIEDGE_TIMER_CALL(timer_create, clock, event, id);
}

int timer_settime(timer_t id, int flags, const itimerspec* setting, itimerspec* old) noexcept {
  return MULTIEDGE_TIMER_CALL(timer_settime, id, flags, setting, old);
}

int timer_gettime(timer_t id, itimerspec* setting) noexcept {
  return MULTIEDGE_TIMER_CALL(timer_gettime, id, setting);
}

int timer_getoverrun(timer_t id) noexcept { return MULTIEDGE_TIMER_CALL(timer_getoverrun, id); }

int timer_delete(timer_t id) noexcept { return MULTIEDGE_TIMER_CALL(timer_delete, id); }

int timerfd_settime(int file, int flags, const itimerspec* setting, itimerspec* old) noexcept {
  return MULTIEDGE_TIMER_CALL(timerfd_settime, file, flags, setting, old);
}

int timerfd_gettime(int file, itimerspec* setting) noexcept {
  return MULTIEDGE_TIMER_CALL(timerfd_gettime, file, setting);
}

}  // extern "C"
