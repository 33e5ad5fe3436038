// A timer interrupts a thread that computes. The thread shows how far its clock has come, which
// lets others go on, and waits if it is too far ahead of them.
#include <sys/resource.h>

#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {
namespace {

/// The ticks are in the host's time, and must pass by the wrappers of the program's timers.
struct HostTimers {
  decltype(&timer_create) create;
  decltype(&timer_settime) set;
  decltype(&timer_delete) remove;
};
constinit HostTimers host_timers{};

timer_t make_timer(clockid_t clock) {
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = tick_signal();
  event._sigev_un._tid = gettid();
  timer_t timer{};
  checked(host_timers.create(clock, &event, &timer),
          "virtual time cannot make a timer for a thread");
  return timer;
}

/// How often the calling thread has gone to sleep.
long voluntary_switches() {
  rusage used{};
  getrusage(RUSAGE_THREAD, &used);
  return used.ru_nvcsw;
}

}  // namespace

void ThreadClock::install_tick_handler() {
  host_timers = {reinterpret_cast<decltype(&timer_create)>(find_in_c_library("timer_create")),
                 reinterpret_cast<decltype(&timer_settime)>(find_in_c_library("timer_settime")),
                 reinterpret_cast<decltype(&timer_delete)>(find_in_c_library("timer_delete"))};
  struct sigaction action{};
  action.sa_handler = on_signal;
  action.sa_flags = SA_RESTART | SA_ONSTACK;  // the thread's own stack may be in the DSM's memory
  sigfillset(&action.sa_mask);
  checked(sigaction(tick_signal(), &action, nullptr), "cannot handle virtual time's signal");
  seat.has_tick_handler = true;
}

void ThreadClock::make_timers() {
  record_.tick_timer = make_timer(CLOCK_MONOTONIC);
  cpu_timer_ = make_timer(CLOCK_THREAD_CPUTIME_ID);
  sigset_t tick;
  sigemptyset(&tick);
  sigaddset(&tick, tick_signal());
  pthread_sigmask(SIG_UNBLOCK, &tick, nullptr);
}

void ThreadClock::delete_timers() {
  host_timers.remove(record_.tick_timer);
  host_timers.remove(cpu_timer_);
}

void ThreadClock::set_timer(timer_t timer, Time delay) {
  const itimerspec once{.it_value = {delay / 1s, (delay % 1s).count()}};
  host_timers.set(timer, 0, &once, nullptr);
}

void ThreadClock::keep_ticking() {
  if (away_ || strayed_) return;
  const bool computes = work_ == Work::compute;
  if (ticking_ && !(computes && ticks_slowly_)) return;
  start_ticking(computes ? tick_interval() : slow_tick_interval);
}

void ThreadClock::start_ticking(Time interval) {
  ticking_ = true;
  ticks_slowly_ = interval == slow_tick_interval;
  tick_due_ = host_clock(CLOCK_MONOTONIC) + interval;
  set_timer(record_.tick_timer, interval);
}

void ThreadClock::stop_ticking() {
  set_timer(record_.tick_timer, {});
  set_timer(cpu_timer_, {});
  ticking_ = false;
}

void ThreadClock::on_signal(int /*signal*/) {
  if (own_ == nullptr) return;
  own_->ticking_ = false;
  if (!own_->inside_) own_->on_tick();
}

void ThreadClock::on_tick() {
  inside_ = true;
  std::atomic_signal_fence(std::memory_order_seq_cst);
  saved_errno_ = errno;
  arithmetic_.begin();
  away_ ? check_recall() : show_progress();
  // After the handler's own waits, which say nothing of the code that it has interrupted.
  if (quiet_ticks_ != 0) switches_ = voluntary_switches();
  leave();
}

void ThreadClock::show_progress() {
  // From the timer's expiry on, the thread was busy with the interrupt and the signal.
  const Time lap = stopwatch_.lap();
  const Time late = stopwatch_.last() - tick_due_;
  const Time cpu = late > Time() && late < 50us ? lap - std::min(late, lap) : lap;
  const bool quiet = cpu < tick_interval() / 4;
  if (!quiet || strayed_) quiet_ticks_ = 0;
  const bool blocked = quiet && stays_asleep();
  if (strayed_) come_back_inside();
  run_for(cpu);
  if (!blocked && steps_ == 0) {
    const auto slack = tick_interval() / board_.plan().cpu_speed;
    return take_turn(std::chrono::duration_cast<Time>(slack), false);
  }
  Scheduler scheduler(board_, seat.node);
  if (!blocked) return show(scheduler);
  record_.wish = {};
  publish(scheduler, record_.role == Role::background ? State::away : State::outside);
  strayed_ = true;
  // Only a timer on its CPU clock leaves it in peace until it computes again.
  set_timer(cpu_timer_, tick_interval());
}

bool ThreadClock::stays_asleep() {
  // A thread that gets little CPU time may also be waiting for a core of a busy host, or for a
  // short while only. One that has gone to sleep again after each of several ticks is neither.
  constexpr int ticks_until_blocked = 3;
  quiet_ticks_ = quiet_ticks_ != 0 && voluntary_switches() != switches_ ? quiet_ticks_ + 1 : 1;
  return quiet_ticks_ >= ticks_until_blocked;
}

void ThreadClock::check_recall() {
  interrupted_ = true;
  const bool blocked = stays_asleep();
  Scheduler scheduler(board_, seat.node);
  if (record_.state == State::running && !blocked) return start_ticking(tick_interval());
  quiet_ticks_ = 0;
  record_.state = away_as_;
  scheduler.refresh(seat.node);
}

}  // namespace multiedge::virtual_time
