// An actor's steps on flags that it reads and writes with plain loads and stores.
#include "sim/actor.hpp"

namespace edgedsm::simulated {

using Means = HandOver::Means;

void Actor::guard(std::size_t offset) {
  node_.rights.guard(page_at(offset / node_.memory.page_bytes()));
}

// As the assembler's code does, these two ask for the right before and after the access.
std::uint64_t Actor::volatile_load(std::size_t offset) {
  const ProgramView::Place place = *node_.memory.locate(Layout::address + offset);
  node_.rights.require(place, Rights::reading);
  const std::uint64_t value = node_.memory.load(Layout::address + offset, 8);
  node_.rights.require(place, Rights::reading);
  return value;
}

void Actor::volatile_store(std::size_t offset, std::uint64_t value) {
  const ProgramView::Place place = *node_.memory.locate(Layout::address + offset);
  node_.rights.require(place, Rights::writing);
  // The thread may be preempted on either side of the store, for longer than a right is kept.
  const bool is_preempted = random_.chance(0.3);
  if (is_preempted) think(std::chrono::microseconds(400));
  node_.memory.store(Layout::address + offset, 8, value);
  if (is_preempted) think(std::chrono::microseconds(400));
  node_.rights.require(place, Rights::writing);
}

void Actor::raise_flag(Means means, std::size_t offset, std::uint64_t value) {
  if (means == Means::volatile_flag) return volatile_store(offset, value);
  if (means == Means::half_volatile_flag)
    return void(atomic(offset, {AtomicOperation::Verb::exchange, 8, value}, Ordering::relaxed));
  const auto flush = [&] {
    if (means == Means::flag_of_implying_giver) node_.atomics.implied_flush();
    if (means == Means::flag_of_implying_taker) node_.atomics.flush();
  };
  if (means == Means::guarded_flag) guard(offset);
  flush();
  node_.memory.store(Layout::address + offset, 8, value);
  flush();
}

void Actor::await_flag(Means means, std::size_t offset, std::uint64_t value) {
  if (means == Means::volatile_flag || means == Means::half_volatile_flag)
    return spin_until([&] { return volatile_load(offset) == value; });
  if (means == Means::guarded_flag) guard(offset);
  spin_until([&] {
    const bool raised = node_.memory.load(Layout::address + offset, 8) == value;
    if (means == Means::flag_of_implying_giver) node_.atomics.flush();
    if (means == Means::flag_of_implying_taker) node_.atomics.implied_flush();
    return raised;
  });
}

}  // namespace edgedsm::simulated
