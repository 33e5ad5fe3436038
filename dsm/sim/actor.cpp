#include "sim/actor.hpp"

#include <bit>
#include <cmath>

namespace edgedsm::simulated {
namespace {

using namespace std::chrono_literals;
using Verb = AtomicOperation::Verb;

// Locks and barriers are known by address, and never touched.
constexpr std::uintptr_t first_lock = 0x10000;
constexpr std::uintptr_t first_barrier = 0x30000;
constexpr std::uintptr_t first_meeting = 0x40000;
constexpr std::uintptr_t first_fork = 0x50000;

}  // namespace

void Actor::perform(const Program::Script& script) {
  for (const Step step : script) perform(step);
}

void Actor::perform(Step step) {
  const std::vector<Cell>& cells = stage_.program.cells;
  switch (step.kind) {
    case Step::Kind::read:
      return read(cells[step.subject]);
    case Step::Kind::write:
      return write_any(cells[step.subject]);
    case Step::Kind::restore:
      change(cells[step.subject]);
      think(random_.among<Time>({2us, 30us, 150us}));
      return change_back(cells[step.subject]);
    case Step::Kind::change:
      return change(cells[step.subject]);
    case Step::Kind::change_back:
      return change_back(cells[step.subject]);
    case Step::Kind::atomic_add:
      return count(step.subject, random_.among<std::uint64_t>({1, ~0ULL}));
    case Step::Kind::atomic_load:
      return count(step.subject, 0);
    case Step::Kind::mix:
      write_any(cells[step.subject]);
      count(step.subject, 1);
      return read(cells[step.subject]);
    case Step::Kind::lock:
      return lock(step.subject);
    case Step::Kind::unlock:
      return unlock(step.subject);
    case Step::Kind::give:
      return give(step.subject);
    case Step::Kind::take:
      return take(step.subject);
    case Step::Kind::pass_by:
      lock_at(Layout::address + stage_.program.hand_overs[step.subject].offset);
      return unlock_at(Layout::address + stage_.program.hand_overs[step.subject].offset);
    case Step::Kind::swap_block:
      return swap_block(step.subject);
    case Step::Kind::use_block:
      return use_block(step.subject);
    case Step::Kind::think:
      return think(100us);
    case Step::Kind::prefetch:
      return prefetch(page_at(step.subject));
  }
}

// It stops short of the heap, whose pages may be in no block.
void Actor::prefetch(Page first) {
  const Page heap =
      node_.memory.locate(reinterpret_cast<std::uintptr_t>(node_.memory.heap().data()))->page;
  if (node_.memory.is_protected())
    node_.protocol->prefetch(run_between(first, std::min(first + 3, heap)));
}

void Actor::think(Time most) { stage_.fibers.sleep_for(random_.up_to(most)); }

void Actor::spin_until(multiedge::Predicate done) {
  for (Time pause = 50us; !done(); pause = std::min<Time>(2 * pause, 10ms)) think(pause);
}

void Actor::read(Cell cell) {
  checker_.read(thread_, cell.offset, node_.memory.reach(cell.offset, cell.bytes, Access::read));
}

void Actor::write(Cell cell, ConstBytes bytes) {
  std::ranges::copy(bytes, node_.memory.reach(cell.offset, cell.bytes, Access::write).begin());
  checker_.wrote(thread_, cell.offset, bytes);
}

// Few values, so that old ones come back: unique ones would hide each fault of comparing with a
// twin.
void Actor::write_any(Cell cell) {
  std::array<std::byte, 256> bytes;
  std::fill_n(bytes.begin(), cell.bytes, static_cast<std::byte>(random_.below(3)));
  if (random_.chance(0.2)) bytes[0] = static_cast<std::byte>(random_.below(3));
  write(cell, std::span(bytes).first(cell.bytes));
}

void Actor::change(Cell cell) {
  std::ranges::copy(checker_.truth().subspan(cell.offset, cell.bytes),
                    changed_from_.emplace_back().begin());
  write_any(cell);
}

void Actor::change_back(Cell cell) {
  write(cell, std::span(changed_from_.back()).first(cell.bytes));
  changed_from_.pop_back();
}

std::uint64_t Actor::atomic(std::size_t offset, const AtomicOperation& operation, Ordering order) {
  if (stage_.program.has_plain_flags && random_.chance(0.05)) {
    guard(offset);
    return node_.memory.perform(Layout::address + offset, operation);
  }
  if (random_.chance(0.2)) order = Ordering::both;
  const bool fenced = random_.chance(0.3);
  if (fenced && releases(order)) node_.atomics.fence(Ordering::release);
  const std::uint64_t old = node_.atomics.perform(Layout::address + offset, operation,
                                                  fenced ? Ordering::relaxed : order);
  if (fenced && acquires(order)) node_.atomics.fence(Ordering::acquire);
  return old;
}

namespace {

/// Neighbouring integers are also floating-point numbers at even distances, far from a power of
/// two. So an increment of such a word can be made by adding that distance, and still commutes.
AtomicOperation as_fold(const AtomicOperation& addition, std::uint64_t word) {
  const std::uint64_t second_byte = word >> 8 & 0xFF;
  if (addition.bytes < 4 || addition.value != 1 || second_byte == 0 || second_byte == 0xFF)
    return addition;
  const auto fold = [&]<class Number, class Word>(Number, Word) -> AtomicOperation {
    const auto number = [](std::uint64_t bits) {
      return std::bit_cast<Number>(static_cast<Word>(bits));
    };
    if (!std::isfinite(number(word))) return addition;
    return {Verb::fold, addition.bytes, std::bit_cast<Word>(number(word + 1) - number(word)),
            FloatFold::here({rewritten::Arithmetic::add, false}).code};
  };
  return addition.bytes == 8 ? fold(double{}, std::uint64_t{}) : fold(float{}, std::uint32_t{});
}

}  // namespace

// Additions commute, so the truth need not know their order. The result of one is known only if no
// other overlapped it; a later phase reads the sum.
void Actor::count(std::size_t cell, std::uint64_t addend) {
  const auto [offset, bytes] = stage_.program.cells[cell];
  const AtomicOperation operation{addend != 0 ? Verb::fetch_add : Verb::load,
                                  static_cast<std::uint32_t>(bytes), addend};
  Stage::AtomicUse& use = stage_.atomics[cell];
  const bool first = use.in_flight++ == 0;
  const std::uint64_t number = ++use.begun;
  const auto truth = [&, at = offset] {
    std::uint64_t word = 0;
    std::memcpy(&word, &checker_.truth()[at], operation.bytes);
    return word;
  };
  const std::uint64_t old = atomic(offset, as_fold(operation, truth()), Ordering::relaxed);
  --use.in_flight;
  if (first && use.begun == number) checker_.read(offset, bytes_of(old).first(bytes));
  const std::uint64_t sum = operation.result(truth());
  checker_.wrote(offset, bytes_of(sum).first(bytes));
}

void Actor::lock_at(std::uintptr_t address) {
  node_.locks.lock(address);
  checker_.acquire(thread_, stage_.clocks[address]);
}

void Actor::unlock_at(std::uintptr_t address) {
  checker_.release(thread_, stage_.clocks[address]);
  if (!node_.locks.unlock_at_once(address)) node_.locks.unlock(address);
}

void Actor::lock(std::size_t number) {
  const std::uintptr_t address = first_lock + 8 * number;
  if (const std::optional<std::size_t> word = stage_.program.locks[number].spin_word) {
    const bool looks_first = stage_.program.has_plain_flags && random_.chance(0.5);
    spin_until([&] {
      if (looks_first && volatile_load(*word) != 0) return false;
      return atomic(*word, {Verb::compare_swap, 8, 1, 0}, Ordering::acquire) == 0;
    });
    checker_.acquire(thread_, stage_.clocks[address]);
  } else if (random_.chance(0.1) && try_lock(number, address)) {
    checker_.acquire(thread_, stage_.clocks[address]);
  } else {
    ++stage_.lock_uses[number].begun;
    lock_at(address);
  }
  if (stage_.held[number]) fail_with("two threads hold lock {} at once", number);
  stage_.held[number] = true;
}

// An attempt may fail only if another thread's use of the lock overlaps it.
bool Actor::try_lock(std::size_t number, std::uintptr_t address) {
  Stage::LockUses& uses = stage_.lock_uses[number];
  const std::uint64_t ended_before = uses.ended;
  const Time patience = random_.among<Time>({0us, 0us, 20us, 500us});
  const Time deadline = stage_.fibers.now() + patience;
  ++uses.begun;
  if (node_.locks.try_lock_for(address, patience)) return true;
  if (uses.begun - ended_before == 1) fail_with("lock {} was free, and was refused", number);
  if (stage_.fibers.now() < deadline) fail_with("the wait for lock {} ended early", number);
  ++uses.ended;
  return false;
}

void Actor::unlock(std::size_t number) {
  const std::uintptr_t address = first_lock + 8 * number;
  const std::optional<std::size_t> word = stage_.program.locks[number].spin_word;
  stage_.held[number] = false;
  if (!word) {
    unlock_at(address);
    ++stage_.lock_uses[number].ended;
    return;
  }
  checker_.release(thread_, stage_.clocks[address]);
  if (stage_.program.has_plain_flags && random_.chance(0.5)) return volatile_store(*word, 0);
  if (atomic(*word, {Verb::exchange, 8, 0}, Ordering::release) != 1)
    fail_with("spin lock {} was free while it was held", number);
}

void Actor::give(std::size_t number) {
  const auto [means, offset] = stage_.program.hand_overs[number];
  const std::uintptr_t address = Layout::address + offset;
  const std::uint64_t round = ++stage_.given[number];
  checker_.release(thread_, stage_.clocks[address]);
  switch (means) {
    case HandOver::Means::condition:
      lock_at(address);
      write({offset, 8}, bytes_of(round));
      unlock_at(address);
      return node_.conditions.signal(address, random_.chance(0.5));
    case HandOver::Means::semaphore:
      return void(node_.semaphores.post(address));
    case HandOver::Means::atomic_flag:
      if (atomic(offset, {Verb::exchange, 8, round}, Ordering::release) != round - 1)
        fail("an atomic flag has lost a store");
      return;
    case HandOver::Means::flushed_flag:
      node_.atomics.flush();
      node_.memory.store(address, 8, round);
      return node_.atomics.flush();
    case HandOver::Means::barrier_of_two:
      return node_.barriers.wait(address, 2);
    default:
      return raise_flag(means, offset, round);
  }
}

// A waiter that has given up and is still in the queue would take the signal from the next wait.
void Actor::await_signal(std::uintptr_t address) {
  if (random_.chance(0.5)) return node_.conditions.wait(address, address);
  const Time patience = random_.among<Time>({0us, 30us, 300us, 2ms});
  const Time deadline = stage_.fibers.now() + patience;
  if (!node_.conditions.wait_for(address, address, patience) && stage_.fibers.now() < deadline)
    fail("a wait for a condition ended early");
}

void Actor::take(std::size_t number) {
  const auto [means, offset] = stage_.program.hand_overs[number];
  const std::uintptr_t address = Layout::address + offset;
  const std::uint64_t round = ++stage_.taken[number];
  switch (means) {
    case HandOver::Means::condition:
      node_.locks.lock(address);
      while (node_.memory.load(address, 8) != round) await_signal(address);
      node_.locks.unlock(address);
      break;
    case HandOver::Means::semaphore:
      if (!node_.semaphores.wait(address, std::chrono::microseconds(round % 3 * 50)))
        node_.semaphores.wait(address);
      break;
    case HandOver::Means::atomic_flag:
      spin_until([&] { return atomic(offset, {Verb::load, 8}, Ordering::acquire) == round; });
      break;
    case HandOver::Means::flushed_flag:
      for (Time pause = 50us; node_.memory.load(address, 8) != round;
           pause = std::min<Time>(2 * pause, 10ms)) {
        think(pause);
        node_.atomics.flush();
      }
      node_.atomics.flush();
      break;
    case HandOver::Means::barrier_of_two:
      node_.barriers.wait(address, 2);
      break;
    default:
      await_flag(means, offset, round);
  }
  if (stage_.given[number] != round)
    fail_with("hand-over {} was taken before it was given", number);
  checker_.acquire(thread_, stage_.clocks[address]);
}

void Actor::barrier(int workers, std::size_t generation) {
  VectorClock& meeting = stage_.clocks[first_meeting + generation];
  checker_.release(thread_, meeting);
  const std::uintptr_t address = first_barrier + 8 * (generation % 2);
  generation % 3 == 2 ? meet_with_agenda(address, workers, generation)
                      : node_.barriers.wait(address, workers);
  checker_.acquire(thread_, meeting);
  if (generation % 4 == 1) fork(generation);
}

// As between two parallel regions, the first worker runs alone.
void Actor::fork(std::size_t generation) {
  VectorClock& start = stage_.clocks[first_fork + generation];
  const auto mark = static_cast<std::byte>(~generation);
  Barriers::Note note{};
  if (thread_ == 0) {
    perform(stage_.program.set_up);
    checker_.release(thread_, start);
    note.fill(mark);
  }
  Barriers::Agenda agenda{.note = &note, .is_fork = true};
  node_.barriers.wait(first_fork, agenda);
  if (note.back() != mark) fail("a fork has lost its note");
  checker_.acquire(thread_, start);
}

void Actor::barrier_of_any(int workers, std::size_t generation) {
  VectorClock& meeting = stage_.clocks[first_meeting + generation];
  checker_.release(thread_, meeting);
  const bool is_chosen =
      node_.barriers.wait_and_choose(first_barrier + 8 * (generation % 2), workers);
  checker_.acquire(thread_, meeting);
  auto& [left, chosen] = stage_.leavers[generation];
  chosen += is_chosen ? 1 : 0;
  if (++left == workers && chosen != 1) fail_with("a barrier has chosen {} threads", chosen);
}

// As an OpenMP team does: the first worker's note and one worker's vote must reach all, and those
// who wait work meanwhile, on the word that the threads outside the team share.
void Actor::meet_with_agenda(std::uintptr_t address, int workers, std::size_t generation) {
  const bool has_voter = generation % 2 == 0;
  const auto mark = static_cast<std::byte>(generation);
  Barriers::Note note{};
  if (thread_ == 0) note.fill(mark);
  bool wants_work = !stage_.program.others.empty() && random_.chance(0.5);
  const auto wants = [&] { return wants_work; };
  const auto work_once = [&] {
    constexpr std::size_t steps_of_a_round = 5;
    for (const Step step : std::span(stage_.program.others[0]).first(steps_of_a_round))
      perform(step);
    return wants_work = false;
  };
  const multiedge::Predicate has_work(wants);
  const multiedge::Predicate work(work_once);
  Barriers::Agenda agenda{has_voter && thread_ == generation % workers, &note, &has_work, &work};
  node_.barriers.wait(address, agenda);
  if (agenda.vote != has_voter || note.back() != mark) fail("a barrier has lost a vote or a note");
}

}  // namespace edgedsm::simulated
