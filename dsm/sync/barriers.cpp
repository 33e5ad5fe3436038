#include "sync/barriers.hpp"

namespace edgedsm {
namespace {

struct RoundMessage {
  static constexpr Kind kind = Kind::barrier_round;
  std::uint32_t round;
  std::uint32_t votes;
};

struct Arrival {
  static constexpr Kind kind = Kind::barrier_arrival;
  Caller caller;
  std::uintptr_t barrier;
  std::size_t workers;
};

}  // namespace

Barriers::Barriers(Messenger& messenger, const Teams& teams)
    : messenger_(messenger),
      teams_(teams),
      barriers_(messenger.probe().counter("barriers")),
      rounds_sent_(messenger.probe().counter("barrier_rounds")),
      mutex_(messenger.waiter()),
      arrivals_(messenger) {
  messenger.on_stamped<RoundMessage>([this](NodeId, const RoundMessage& message) {
    Round& round = rounds_[message.round];
    round.votes[round.arrived % 2] = message.votes;
    ++round.arrived;
  });
  messenger.on_stamped<Arrival>([this](NodeId, const Arrival& arrival) {
    const std::scoped_lock guard(mutex_);
    if (arrivals_.push(arrival.barrier, arrival.caller) < arrival.workers) return;
    while (const std::optional<Caller> caller = arrivals_.pop(arrival.barrier)) {
      messenger_.reply_stamped(*caller, traffic::barrier);
    }
  });
}

void Barriers::wait(std::uintptr_t barrier, int workers) {
  if (workers < 1) fail_with("barrier {:#x} is for {} workers", barrier, workers);
  if (workers == 1) return;
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  if (messenger_.waiter().this_thread().team == workers) {
    wait_for_team(barrier, workers);
  } else {
    wait_at_manager(barrier, workers);
  }
}

void Barriers::wait_for_team(std::uintptr_t barrier, int team) {
  const std::uint64_t generation = generation_;
  if (++arrived_here_ < teams_.local_share(team)) {
    messenger_.waiter().block("barrier", barrier, [&] { return generation_ != generation; });
    return;
  }
  arrived_here_ = 0;
  current_ = barrier;
  team_nodes_ = teams_.nodes_of_team(team);
  if (team_nodes_ > 1) messenger_.count_release([this] { messenger_.protocol().barrier(*this); });
  ++generation_;
  messenger_.waiter().wake();
}

std::uint32_t Barriers::meet(std::uint32_t votes) {
  for (std::uint32_t number = 0; std::size_t{1} << number < team_nodes_; ++number) {
    const std::size_t partner =
        (index(messenger_.self()) + (std::size_t{1} << number)) % team_nodes_;
    messenger_.send_stamped(node_id(partner), RoundMessage{number, votes});
    rounds_sent_.add();
    Round& round = rounds_[number];
    const std::uint64_t meeting = round.consumed++;
    messenger_.waiter().block("barrier", current_, [&] { return round.arrived > meeting; });
    votes |= round.votes[meeting % 2];
  }
  return votes;
}

void Barriers::wait_at_manager(std::uintptr_t barrier, int workers) {
  messenger_.release();
  Call call;
  messenger_.send_stamped(
      messenger_.manager_of(barrier),
      Arrival{messenger_.caller(call), barrier, static_cast<std::size_t>(workers)});
  messenger_.waiter().block("barrier", barrier, [&] { return call.done(); });
  messenger_.protocol().acquire();
}

}  // namespace edgedsm
