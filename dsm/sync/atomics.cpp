#include "sync/atomics.hpp"

#include <bit>

namespace edgedsm {
namespace {

struct Flush {
  static constexpr Kind kind = Kind::flush;
  Caller caller;
};

struct Publish {
  static constexpr Kind kind = Kind::publish;
  Caller caller;
};

/// A flush of one kind counts as a write of its token, and as a read of the other kind's.
enum Token : std::uint8_t { of_real_flushes, of_implied_flushes };

}  // namespace

Atomics::Atomics(Messenger& messenger, ProgramView& memory, Locks& locks, Rights& rights,
                 Directory& directory, AtomicProtocol* protocol)
    : messenger_(messenger),
      memory_(memory),
      locks_(locks),
      rights_(rights),
      directory_(directory),
      protocol_(protocol),
      publications_(messenger.probe().counter("job_wide_releases")) {
  messenger.on<Publish>([this](NodeId, const Publish& request, ConstBytes) {
    messenger_.release();
    messenger_.reply_stamped(request.caller, traffic::lock);
  });
  messenger.on_stamped<Flush>([this](NodeId, const Flush& flush) {
    messenger_.reply_stamped(flush.caller, traffic::lock);
  });
}

std::uintptr_t Atomics::lock_of(std::uintptr_t address) {
  constexpr std::uintptr_t stripes = 65521;
  return Locks::of_atomics | address / 8 % stripes;
}

std::uint64_t Atomics::perform(std::uintptr_t address, const AtomicOperation& operation,
                               Ordering order) {
  const std::size_t bytes = operation.bytes;
  if (!std::has_single_bit(bytes) || bytes > 8 || address % bytes != 0) {
    fail_with("an atomic of {} bytes at {:#x}: it must be of 1, 2, 4 or 8, and aligned", bytes,
              address);
  }
  const std::optional<ProgramView::Place> place = memory_.locate(address);
  if (!place) return run_under_lock(address, operation);
  const std::optional<std::uint64_t> direct = try_direct(address, place->page, operation, order);
  const std::uint64_t old = direct ? *direct : run(address, *place, operation, order);
  after_direct(direct ? order : Ordering::relaxed, operation.result(old) == old ? 1 : 0);
  return old;
}

std::optional<std::uint64_t> Atomics::try_direct(std::uintptr_t address, Page page,
                                                 const AtomicOperation& operation, Ordering order) {
  DirectAtomics* const gates = direct();
  if (gates == nullptr) return std::nullopt;
  const auto instruction = [&] {
    messenger_.probe().count_step();
    return memory_.perform(address, operation);
  };
  if (std::uint64_t old = 0; operation.verb == AtomicOperation::Verb::load)
    return gates->try_load(page, [&] { old = instruction(); }) ? std::optional(old) : std::nullopt;
  if (!gates->enter(page)) return std::nullopt;
  return gates->run(page, operation, order, instruction);
}

void Atomics::after_direct(Ordering order, std::size_t idle_turns) {
  if (acquires(order)) fence(Ordering::acquire);
  idle_turns == 0 ? void(messenger_.waiter().this_thread().spin.turns = 0) : nudge(idle_turns);
  // A loop of atomics may be waiting for a peer's, which would otherwise wake a thread.
  if (protocol_ != nullptr) messenger_.fabric().glance();
}

std::uint64_t Atomics::run(std::uintptr_t address, ProgramView::Place place,
                           const AtomicOperation& operation, Ordering order) {
  // Other nodes may be using the word as a flag too.
  const bool stores = operation.verb != AtomicOperation::Verb::load;
  if (!rights_.begin_atomic(place, stores ? Rights::both : Rights::reading)) {
    rights_.guard(place.page);
    return memory_.perform(address, operation);
  }
  std::uint64_t old = 0;
  if (protocol_ == nullptr) {
    old = run_under_lock(address, operation);
  } else if (!directory_.do_unshared([&] { old = memory_.perform(address, operation); })) {
    messenger_.probe().count_step();
    old = protocol_->perform(memory_, address, operation, order);
  }
  rights_.end_atomic(place.page);
  return old;
}

std::uint64_t Atomics::run_under_lock(std::uintptr_t address, const AtomicOperation& operation) {
  const std::size_t bytes = operation.bytes;
  const std::uintptr_t lock = lock_of(address);
  locks_.lock(lock);
  std::uint64_t old = memory_.load(address, bytes);
  // A plain store by another thread of this node does not take the lock.
  if (operation.result(old) != old) old = memory_.perform(address, operation);
  locks_.unlock(lock);
  return old;
}

void Atomics::fence(Ordering order) {
  if (protocol_ != nullptr) protocol_->fence(order);
}

void Atomics::flush() {
  const Booked waiting(messenger_.probe(), Activity::atomics);
  messenger_.release();
  Call call;
  messenger_.send_stamped(node_id(0), Flush{messenger_.caller(call)}, traffic::lock);
  messenger_.wait(call);
  messenger_.protocol().acquire();
  rights_.require_token(of_real_flushes, Rights::writing);
  rights_.require_token(of_implied_flushes, Rights::reading);
  nudge();
  // A loop of flushes on node 0 is waiting for a peer's.
  messenger_.fabric().glance();
}

void Atomics::implied_flush() {
  rights_.require_token(of_implied_flushes, Rights::writing);
  rights_.require_token(of_real_flushes, Rights::reading);
}

bool Atomics::is_flush_implied() const {
  return rights_.has_token(of_implied_flushes, Rights::writing) &&
         rights_.has_token(of_real_flushes, Rights::reading);
}

void Atomics::publish_everywhere() {
  const Booked waiting(messenger_.probe(), Activity::atomics);
  publications_.add();
  Call call{.pending = messenger_.nodes() - 1};
  for (std::size_t node = 0; node < messenger_.nodes(); ++node) {
    if (node_id(node) != messenger_.self())
      messenger_.send(node_id(node), Publish{messenger_.caller(call)});
  }
  messenger_.wait(call);
  messenger_.protocol().acquire();
}

void Atomics::nudge(std::size_t turns) {
  constexpr std::size_t turns_between_looks = 16;
  Thread::Spin& spin = messenger_.waiter().this_thread().spin;
  const auto nodes = static_cast<int>(messenger_.nodes());
  const std::size_t looks = spin.turns / turns_between_looks;
  spin.turns += turns;
  if (nodes == 1 || spin.turns / turns_between_looks == looks) return;
  const Duration now = messenger_.waiter().now();
  const bool has_just_begun = looks == 0;
  if (!has_just_begun && now - spin.since < nodes * messenger_.tuning().nudge_period) return;
  spin.since = now;
  if (!has_just_begun) publish_everywhere();
}

}  // namespace edgedsm
