// Waits that the C library carries out. They keep their meaning, and the board only takes note of
// who has stopped holding time back, and of the time at which it goes on.
#include <algorithm>

#include "virtual/thread_clock.hpp"

namespace multiedge::virtual_time {
namespace {

/// Stands for the exchange, as an address that is the same in every process.
const void* const meeting_place = reinterpret_cast<const void*>(1);

}  // namespace

bool ThreadClock::go_away(State state, const void* address, Predicate succeeds) {
  const Inside inside(*this);
  {
    // Under the lock, so that no `call_back` falls between the attempt and the note.
    Scheduler scheduler(board_, seat.node);
    if (succeeds()) return false;
    record_.wish = {.address = address};
    publish(scheduler, record_.role == Role::background ? State::away : state);
  }
  away_ = true;
  away_as_ = record_.role == Role::background ? State::away : state;
  // Calls that wait for the outside fail with EINTR if a tick interrupts them.
  if (address == nullptr) stop_ticking();
  return true;
}

void ThreadClock::come_back() {
  const Inside inside(*this);
  come_back_inside();
}

void ThreadClock::come_back_inside() {
  away_ = strayed_ = false;
  slept_ = true;
  record_.is_coming_back = true;
  Scheduler scheduler(board_, seat.node);
  record_.is_coming_back = false;
  if (record_.state != State::running) {
    // Nobody has said when the wait ended, so it ends at the present of the job.
    record_.given_at = record_.clock =
        std::max({now_, board_.books().floor.load(), node_.timer_expired_at.load()});
    record_.state = State::running;
    record_.origin = {};
  }
  record_.horizons = {};
  record_.wish = {};
  resume();
  scheduler.refresh(seat.node);
}

void ThreadClock::recall(ThreadRecord& thread, Time at) const {
  thread.state = State::running;
  thread.given_at = thread.clock = std::max(thread.clock, at);
  thread.origin = here();
}

void ThreadClock::recall_at(const void* address, bool all) {
  const Machine& machine = board_.plan().machine;
  for (ThreadRecord& thread : node_.threads()) {
    const bool waits = thread.state == State::away || thread.state == State::outside;
    if (!waits || thread.wish.address != address) continue;
    charge(from_seconds(machine.system_call));
    recall(thread, now_ + machine.to_wake(false));
    lower_horizon(thread.clock);
    // The C library may wake another thread in its place, and then only a tick can find that out.
    set_timer(thread.tick_timer, tick_interval());
    if (!all) break;
  }
}

void ThreadClock::call_back(const void* address, bool all, Predicate act) {
  const Inside inside(*this);
  Scheduler scheduler(board_, seat.node);
  recall_at(address, all);
  act();
  scheduler.refresh(seat.node);
}

void ThreadClock::meet() {
  order();
  const Inside inside(*this);
  stop_ticking();
  Scheduler scheduler(board_, seat.node);
  record_.wish = {.address = meeting_place};
  publish(scheduler, away_as_ = State::outside);
  away_ = true;
  Books& books = board_.books();
  if (++books.meeting < books.plan.nodes) return;
  books.meeting = 0;
  const Time at = std::max(now_, books.floor.load());
  for (std::size_t node = 0; node < books.plan.nodes; ++node) {
    for (ThreadRecord& thread : board_.node(node).threads()) {
      if (thread.state == State::outside && thread.wish.address == meeting_place)
        recall(thread, at);
    }
    scheduler.refresh(node);
  }
}

}  // namespace multiedge::virtual_time
