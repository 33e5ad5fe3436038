// How one thread interrupts the others of its node: by a TLB shootdown, or with a timer's signal.
#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {
namespace {

/// Whether another core of the host is running the thread at this moment. The kernel brings the CPU
/// clock of such a thread up to date for each reading.
bool is_on_a_host_core(const ThreadRecord& thread) {
  if (thread.state != ThreadRecord::State::running || thread.id == 0) return false;
  const Time before = host_clock(thread.cpu_clock);
  return host_clock(thread.cpu_clock) != before;
}

}  // namespace

void ThreadClock::shoot_down() {
  const Plan& plan = board_.plan();
  if (plan.machine.shootdown == 0 || plan.cores == 1) return;
  const Inside inside(*this);
  const Time cost = from_seconds(plan.machine.shootdown);
  Scheduler scheduler(board_, seat.node);
  std::size_t other_cores = 0;
  bool host_pays = false;
  for (ThreadRecord& thread : node_.threads()) {
    if (&thread == &record_ || thread.role == Role::background) continue;
    // One whose last wait ended later than now was still waiting.
    const bool works = thread.is_active() && thread.given_at <= now_;
    const bool polls =
        thread.state == State::idle && thread.wish.spins && thread.wish.source_count != 0;
    if (!works && !polls) continue;
    // The host really interrupts such a thread, and that is in the CPU time of both.
    const bool is_real = is_on_a_host_core(thread);
    host_pays |= is_real;
    if (++other_cores < plan.cores && works && !is_real && thread.role == Role::worker)
      thread.lose(cost);
  }
  // The cores are interrupted side by side, so the caller waits once.
  if (other_cores != 0 && !host_pays) charge(cost);
  scheduler.refresh(seat.node);
}

std::optional<siginfo_t> ThreadClock::sleep_unless_signalled(Time deadline) {
  if (record_.role != Role::worker || !runs_the_program()) {
    sleep_until(deadline);
    return std::nullopt;
  }
  order();
  idle({.address = &record_, .deadline = deadline, .spins = true});
  if (record_.signal.si_signo == 0) return std::nullopt;
  return std::exchange(record_.signal, {});
}

bool ThreadClock::cut_sleep_short(ThreadRecord& thread, const siginfo_t& signal) {
  const Inside inside(*this);
  Scheduler scheduler(board_, seat.node);
  if (!thread.takes_signal() || thread.wish.deadline <= now_) return false;
  thread.signal = signal;
  thread.wish.deadline = now_;
  lower_horizon(now_);
  scheduler.refresh(seat.node);
  return true;
}

void ThreadClock::wake_from_anywhere(const void* address) {
  if (is_inside()) return own_->owed_wake_.store(address);
  needed().wake(address);
}

}  // namespace multiedge::virtual_time
