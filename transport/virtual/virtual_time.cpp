#include "multiedge/virtual_time.hpp"

#include <dlfcn.h>
#include <gnu/lib-names.h>

#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {
namespace {

/// The CPU time of the thread with that clock or, for the process's clock, of all threads.
std::optional<Time> busy_time(clockid_t clock) {
  NodeRecord& node = seat.board->node(seat.node);
  if (clock == CLOCK_THREAD_CPUTIME_ID) pthread_getcpuclockid(pthread_self(), &clock);
  Time total = node.ended_busy;
  for (const ThreadRecord& thread : node.threads()) {
    if (thread.cpu_clock == clock && thread.state != ThreadRecord::State::unused)
      return thread.busy;
    total += thread.busy.load();
  }
  return clock == CLOCK_PROCESS_CPUTIME_ID ? std::optional(total) : std::nullopt;
}

}  // namespace

void* find_in_c_library(const char* name) {
  return dlsym(dlopen(LIBC_SO, RTLD_NOW | RTLD_NOLOAD), name);
}

Time host_clock(clockid_t clock) {
  // The first call comes while the process joins its job, and so in no signal handler.
  static const auto read =
      reinterpret_cast<decltype(&clock_gettime)>(find_in_c_library("clock_gettime"));
  timespec now{};
  read(clock, &now);
  return std::chrono::seconds(now.tv_sec) + Time(now.tv_nsec);
}

bool is_on() { return seat.board != nullptr; }

std::optional<Time> read(clockid_t clock) {
  if (!is_on()) return std::nullopt;
  const Time now = ThreadClock::best_now();
  switch (clock) {
    case CLOCK_MONOTONIC:
    case CLOCK_MONOTONIC_RAW:
    case CLOCK_MONOTONIC_COARSE:
    case CLOCK_BOOTTIME:
      return now;
    case CLOCK_REALTIME:
    case CLOCK_REALTIME_COARSE:
    case CLOCK_TAI:
      return now + seat.board->plan().calendar_offset;
    default:
      return busy_time(clock);
  }
}

void order() {
  if (ThreadClock* clock = ThreadClock::own()) clock->order();
}

void begin(Work work, Time ago) {
  if (ThreadClock* clock = ThreadClock::own()) clock->begin_work(work, ago);
}

void amend(Work work, std::uintptr_t object) {
  if (ThreadClock* clock = ThreadClock::own()) clock->amend_work(work, object);
}

void begin_epoch(int worker) {
  if (ThreadClock* clock = ThreadClock::own()) clock->begin_epoch(worker);
}

void count_step() {
  if (ThreadClock* clock = ThreadClock::own()) clock->count_step();
}

void mark_timed_part(Edge edge, Time instant) {
  if (ThreadClock* clock = ThreadClock::own()) clock->mark(edge, instant);
}

void become_background() {
  if (ThreadClock* clock = ThreadClock::own()) clock->set_role(ThreadRecord::Role::background);
}

void charge_shootdown() {
  if (ThreadClock* clock = ThreadClock::own()) clock->shoot_down();
}

void relay_timer_calls() { seat.timer_calls_are_relayed = true; }

void* timer_call(std::string_view name) { return is_on() ? seat.timer_call(name) : nullptr; }

int tick_signal() { return is_on() ? SIGRTMAX - 1 : 0; }

bool is_inside() { return ThreadClock::is_inside(); }

Interleaved::Interleaved() {
  if (ThreadClock* clock = ThreadClock::own()) steps_ = clock->exchange_steps(0);
}

Interleaved::~Interleaved() {
  if (ThreadClock* clock = ThreadClock::own()) clock->exchange_steps(steps_);
}

Unclocked::Unclocked() {
  ThreadClock* clock = ThreadClock::own();
  stopped_ = clock != nullptr;
  if (stopped_) clock->enter();
}

Unclocked::~Unclocked() {
  if (stopped_) ThreadClock::needed().leave();
}

}  // namespace multiedge::virtual_time
