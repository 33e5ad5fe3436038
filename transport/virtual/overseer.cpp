#include "virtual/overseer.hpp"

#include <sched.h>

#include "virtual/scheduler.hpp"

namespace multiedge::virtual_time {

void Overseer::retire(std::size_t node) {
  ended_[node] = true;
  board_.break_lock(node);
  owes_wakes_ = true;
  visit();
}

void Overseer::abandon() {
  board_.books().abandoned = true;
  visit();
}

bool Overseer::finds_deadlock() {
  const std::optional<Time> busy = visit();
  return busy && std::exchange(stuck_after_, busy) == busy;
}

std::optional<Time> Overseer::visit() {
  for (int tries = 0; !board_.try_lock(max_nodes); sched_yield()) {
    if (++tries == 16) return std::nullopt;
  }
  Scheduler scheduler(board_);
  const Books& books = board_.books();
  bool stuck = true;
  Time busy{};
  for (std::size_t number = 0; number < books.plan.nodes; ++number) {
    NodeRecord& node = board_.node(number);
    node.retired = ended_[number];
    for (ThreadRecord& thread : node.threads()) {
      if (books.abandoned && thread.state == ThreadRecord::State::ordered) {
        scheduler.give_turn(thread);
      }
      if (owes_wakes_ && thread.state == ThreadRecord::State::running) wake_sleeper(thread.turn);
      stuck &= thread.state != ThreadRecord::State::outside;
      if (thread.role != ThreadRecord::Role::background) busy += thread.busy.load();
    }
    scheduler.refresh(number);
    // A node that has yet to join may still act, and the end of one has a better explanation.
    stuck &= node.thread_count != 0 && !node.retired && books.earliest[number] == never;
  }
  owes_wakes_ = false;
  return stuck ? std::optional(busy) : std::nullopt;
}

}  // namespace multiedge::virtual_time
