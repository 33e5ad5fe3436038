#include "timer_keeper.hpp"

#include "expiry.hpp"

namespace multiedge::virtual_time {
namespace {

constinit Timers::Table table{};
constinit std::size_t timers_used = 1;
constinit std::atomic_flag table_lock;
/// Counts the calls of `call_keeper`. The keeper waits at its address.
constinit std::atomic<std::uint32_t> timer_changes{0};
constinit std::atomic<bool> has_keeper{false};

/// Blocks all signals, and gives the old mask.
sigset_t block_signals() {
  sigset_t all;
  sigset_t old;
  sigfillset(&all);
  MULTIEDGE_HOST(pthread_sigmask)(SIG_BLOCK, &all, &old);
  return old;
}

Time first_due() {
  const Timers timers;
  return std::ranges::min_element(timers.all(), {}, &Timer::due)->due;
}

class Keeper {
 public:
  [[noreturn]] void run() {
    clock_.set_role(ThreadRecord::Role::background);
    for (;;) {
      const std::uint32_t seen = timer_changes;
      const Time due = first_due();
      if (due <= clock_.time()) {
        expire_first();
        continue;
      }
      clock_.idle({.address = &timer_changes, .deadline = next_stop(due), .spins = true},
                  &timer_changes, seen);
    }
  }

 private:
  /// How far the clock may go towards `due`. If the whole job waits for the outside world, a jump
  /// would ring a watchdog's alarm at once, so the timer then runs out in real time.
  Time next_stop(Time due) {
    if (due == never) return never;
    const ThreadClock::Inside inside(clock_);
    const Time now = clock_.time();
    const auto next_of_others = [] {
      return Scheduler(*seat.board, seat.node).next_in_foreground();
    };
    // A thread that has just begun a wait may find that it need not wait at all.
    if (next_of_others() > now + step) await_woken_threads();
    const Time others = next_of_others();
    if (others != never) {
      stalled_since_ = never;
      return std::min(due, std::max(others, now + step));
    }
    const Time host_now = host_clock(CLOCK_MONOTONIC);
    stalled_since_ = std::min(stalled_since_, host_now);
    const Time left = due - now - (host_now - stalled_since_);
    if (left <= Time()) return due;
    sleep_on_host(std::min(left, step));
    return now;
  }

  void expire_first() {
    clock_.order();
    stalled_since_ = never;
    std::optional<Notice> notice;
    {
      const ThreadClock::Inside inside(clock_);
      const Timers timers;
      Timer& timer = *std::ranges::min_element(timers.all(), {}, &Timer::due);
      if (timer.due > clock_.time()) return;
      const Time::rep count =
          timer.interval == Time() ? 1 : (clock_.time() - timer.due) / timer.interval + 1;
      seat.board->node(seat.node).timer_expired_at = clock_.time();
      timer.due = timer.interval == Time() ? never : timer.due + count * timer.interval;
      notice = expire(timer, static_cast<std::uint64_t>(count));
    }
    if (notice) notify(clock_, *notice);
    const ThreadClock::Inside inside(clock_);
    await_woken_threads();
  }

  static constexpr Time step = 1ms;

  ThreadClock& clock_ = ThreadClock::needed();
  /// On the host's clock, since when nobody else has had anything to do.
  Time stalled_since_ = never;
};

void* keep_timers(void* record) {
  // A thread that it makes for a notification inherits the mask, and may use shared memory.
  sigset_t faults;
  sigemptyset(&faults);
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL}) sigaddset(&faults, signal);
  MULTIEDGE_HOST(pthread_sigmask)(SIG_UNBLOCK, &faults, nullptr);
  ThreadClock::start(*static_cast<ThreadRecord*>(record));
  Keeper().run();
}

/// The DSM's wrapper would make the thread a worker.
bool start_keeper(ThreadClock& clock) {
  ThreadRecord* const record = clock.reserve_child();
  if (record == nullptr) return false;
  pthread_t thread{};
  clock.begin_step();
  const sigset_t mask = block_signals();
  const bool made = MULTIEDGE_HOST(pthread_create)(&thread, nullptr, keep_timers, record) == 0;
  MULTIEDGE_HOST(pthread_sigmask)(SIG_SETMASK, &mask, nullptr);
  clock.end_step();
  clock.settle_child(*record, made ? std::optional(thread) : std::nullopt);
  return made;
}

}  // namespace

Timers::Timers() : mask_(block_signals()) {
  while (table_lock.test_and_set(std::memory_order_acquire)) MULTIEDGE_HOST(sched_yield)();
}

Timers::~Timers() {
  table_lock.clear(std::memory_order_release);
  MULTIEDGE_HOST(pthread_sigmask)(SIG_SETMASK, &mask_, nullptr);
}

// NOLINTBEGIN(readability-convert-member-functions-to-static): the object is the proof of the lock.
Timer& Timers::alarm() const {
  table[0].kind = Timer::Kind::alarm;
  table[0].event.sigev_notify = SIGEV_SIGNAL;
  table[0].event.sigev_signo = SIGALRM;
  return table[0];
}

std::span<Timer> Timers::all() const { return std::span(table).first(timers_used); }

Timer* Timers::add(const Timer& timer) const {
  auto* const place =
      std::ranges::find(table.begin() + 1, table.end(), Timer::Kind::unused, &Timer::kind);
  if (place == table.end()) return nullptr;
  timers_used = std::max<std::size_t>(timers_used, place - table.begin() + 1);
  return &(*place = timer);
}

Timer* Timers::find(timer_t id) const {
  for (Timer& timer : all()) {
    if (&timer == id && timer.kind == Timer::Kind::posix) return &timer;
  }
  return nullptr;
}
// NOLINTEND(readability-convert-member-functions-to-static)

bool call_keeper() {
  ++timer_changes;
  if (has_keeper) {
    ThreadClock::wake_from_anywhere(&timer_changes);
    return true;
  }
  if (first_due() == never) return true;
  if (ThreadClock::is_inside()) return false;
  return has_keeper.exchange(true) || (has_keeper = start_keeper(ThreadClock::needed()));
}

}  // namespace multiedge::virtual_time
