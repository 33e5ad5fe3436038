#include "virtual/scheduler.hpp"

#include <algorithm>

namespace multiedge::virtual_time {
namespace {

using State = ThreadRecord::State;
using Role = ThreadRecord::Role;

/// The least of some times, with any one of them left out.
class Least {
 public:
  void add(Time time) {
    second_ = std::min(second_, std::max(first_, time));
    first_ = std::min(first_, time);
  }
  Time of_all() const { return first_; }
  Time without(Time time) const { return time == first_ ? second_ : first_; }

 private:
  Time first_ = never;
  Time second_ = never;
};

bool awaits_turn(const ThreadRecord& thread) {
  return thread.state == State::ordered || thread.state == State::idle;
}

bool is_asleep(const ThreadRecord& thread) {
  return thread.state == State::idle && !thread.wish.spins;
}

bool contains(const NodeRecord& node, SourceId set, SourceId source) {
  const auto members = std::span(node.sources[set].members).first(node.sources[set].member_count);
  return set == source ||
         std::ranges::any_of(members, [&](SourceId one) { return contains(node, one, source); });
}

}  // namespace

Trigger first_ready(const NodeRecord& node, SourceId id) {
  const Source& source = node.sources[id];
  Trigger first{source.ready_at, source.origin};
  for (const SourceId member : std::span(source.members).first(source.member_count)) {
    const Trigger candidate = first_ready(node, member);
    if (candidate.at < first.at) first = candidate;
  }
  return {std::max(first.at, source.not_before), first.origin};
}

Scheduler::Scheduler(const Board& board, std::size_t holder) : Scheduler(board) {
  board.lock(holder);
  books_.steps.store(books_.steps + 1, std::memory_order_relaxed);
}

Scheduler::~Scheduler() {
  dispatch();
  board_.unlock();
  wake_sleepers();
}

Trigger Scheduler::trigger_of(const NodeRecord& node, const ThreadRecord& thread) {
  Trigger trigger{thread.wish.deadline, thread.origin};
  for (const SourceId id : std::span(thread.wish.sources).first(thread.wish.source_count)) {
    const Trigger candidate = first_ready(node, id);
    if (candidate.at < trigger.at) trigger = candidate;
  }
  return trigger;
}

Time Scheduler::next_of(const NodeRecord& node, const ThreadRecord& thread) const {
  if (thread.is_active()) return thread.clock;
  if (thread.state != State::idle) return never;
  const Time at = trigger_of(node, thread).at;
  if (at == never || at <= thread.clock || thread.wish.spins) return std::max(at, thread.clock);
  const Machine& machine = books_.plan.machine;
  const Time beside_worker = at + machine.to_wake(true);
  if (is_full(node)) return beside_worker;
  return std::max(at + machine.to_wake(false), std::min(node.core_freed_at, beside_worker));
}

void Scheduler::refresh(std::size_t number) {
  NodeRecord& node = board_.node(number);
  if (node.retired) {
    books_.earliest[number] = books_.wanted[number] = never;
    return;
  }
  std::size_t active_workers = 0;
  std::size_t running = 0;
  for (const ThreadRecord& thread : node.threads()) {
    active_workers += thread.is_active() && thread.role == Role::worker ? 1 : 0;
    running += thread.state == State::running ? 1 : 0;
  }
  node.active_workers.store(active_workers, std::memory_order_relaxed);
  node.running.store(running, std::memory_order_relaxed);

  Time earliest = never;
  for (const ThreadRecord& thread : node.threads()) {
    earliest = std::min(earliest, next_of(node, thread));
  }
  const Time notice = time_to_notice(node);
  Time wanted = never;
  for (const ThreadRecord& thread : node.threads()) {
    const Time next = awaits_turn(thread) ? next_of(node, thread) : never;
    // If a thread of the node's own must move first, that will refresh the node again.
    if (next == never || next - thread.slack > earliest) continue;
    wanted = std::min(wanted, next - thread.slack - (thread.listens ? Time() : notice));
  }
  books_.earliest[number] = earliest;
  books_.wanted[number] = wanted;
}

Time Scheduler::time_to_notice(NodeRecord& node) const {
  const auto polls = [](const ThreadRecord& thread) {
    return thread.state == State::idle && thread.wish.spins && thread.wish.source_count != 0;
  };
  if (std::ranges::any_of(node.threads(), polls)) return {};
  return std::min(books_.plan.machine.to_wake(false), books_.plan.machine.to_wake(true));
}

void Scheduler::dispatch() {
  const std::size_t nodes = books_.plan.nodes;
  const Time lookahead = books_.plan.lookahead();
  Least least;
  for (std::size_t node = 0; node < nodes; ++node) least.add(books_.earliest[node]);
  if (least.of_all() == never) return;
  books_.floor.store(std::max(books_.floor.load(), least.of_all()), std::memory_order_relaxed);
  for (std::size_t node = 0; node < nodes; ++node) {
    const Time others = least.without(books_.earliest[node]);
    const Time safe = others == never ? never : others + lookahead;
    if (books_.wanted[node] != never && books_.wanted[node] <= safe) admit(node, safe);
  }
}

void Scheduler::admit(std::size_t number, Time safe) {
  NodeRecord& node = board_.node(number);
  Least least;
  for (const ThreadRecord& thread : node.threads()) least.add(next_of(node, thread));
  const Time unnoticed = safe == never ? never : safe + time_to_notice(node);
  for (ThreadRecord& thread : node.threads()) {
    if (!awaits_turn(thread)) continue;
    const Time next = next_of(node, thread);
    const Time others = least.without(next);
    const Horizons horizons{std::min(safe, others), std::min(unnoticed, others)};
    const Time horizon = thread.listens ? horizons.listening : horizons.deaf;
    if (next == never || next - thread.slack > horizon) continue;
    if (thread.state == State::idle) {
      const Trigger trigger = trigger_of(node, thread);
      const bool waited = trigger.at > thread.clock;
      thread.origin = waited ? trigger.origin : Origin();
      if (waited && is_asleep(thread) && thread.role == Role::service) {
        preempt(number, from_seconds(books_.plan.machine.preemption));
      }
      thread.given_at = thread.clock = next;
    }
    thread.horizons = horizons;
    give_turn(thread);
  }
  refresh(number);
}

void Scheduler::give_turn(ThreadRecord& thread) {
  thread.state = State::running;
  if (thread.turn.exchange(ThreadRecord::given) != ThreadRecord::awaited_asleep) return;
  if (sleeper_count_ == sleepers_.size()) wake_sleepers();
  sleepers_[sleeper_count_++] = &thread;
}

void Scheduler::wake_sleepers() {
  for (ThreadRecord* thread : std::span(sleepers_).first(sleeper_count_)) {
    wake_sleeper(thread->turn);
  }
  sleeper_count_ = 0;
}

void Scheduler::latch(std::size_t number, Time now) const {
  NodeRecord& node = board_.node(number);
  for (ThreadRecord& thread : node.threads()) {
    if (!is_asleep(thread)) continue;
    const Trigger trigger = trigger_of(node, thread);
    if (trigger.at > now) continue;
    thread.wish.deadline = trigger.at;
    thread.origin = trigger.origin;
  }
}

void Scheduler::preempt(std::size_t number, Time time) const {
  NodeRecord& node = board_.node(number);
  if (!is_full(node)) return;
  for (ThreadRecord& thread : node.threads()) {
    if (!thread.is_active() || thread.role != Role::worker) continue;
    thread.lose(time);
    return;
  }
}

Time Scheduler::next_in_foreground() const {
  Time next = never;
  for (std::size_t number = 0; number < books_.plan.nodes; ++number) {
    NodeRecord& node = board_.node(number);
    for (const ThreadRecord& thread : node.threads()) {
      if (!node.retired && thread.role != Role::background)
        next = std::min(next, next_of(node, thread));
    }
  }
  return next;
}

bool Scheduler::has_sleeper(std::size_t number, SourceId source) const {
  NodeRecord& node = board_.node(number);
  return std::ranges::any_of(node.threads(), [&](const ThreadRecord& thread) {
    const auto wished = std::span(thread.wish.sources).first(thread.wish.source_count);
    return is_asleep(thread) && node.sources[source].ready_at == never &&
           std::ranges::any_of(wished, [&](SourceId set) { return contains(node, set, source); });
  });
}

}  // namespace multiedge::virtual_time
