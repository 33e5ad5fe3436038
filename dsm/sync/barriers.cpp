#include "sync/barriers.hpp"

namespace edgedsm {

struct Barriers::RoundMessage {
  static constexpr Kind kind = Kind::barrier_round;
  std::uint32_t protocol_votes;
  std::uint16_t round;
  std::uint16_t vote;
};

struct Barriers::NotedRoundMessage {
  static constexpr Kind kind = Kind::noted_barrier_round;
  RoundMessage message;
  Note note;
};

namespace {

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
  messenger.on_stamped<RoundMessage>(
      [this](NodeId, const RoundMessage& message) { hear(message, nullptr); });
  messenger.on_stamped<NotedRoundMessage>(
      [this](NodeId, const NotedRoundMessage& noted) { hear(noted.message, &noted.note); });
  messenger.on_stamped<Arrival>([this](NodeId, const Arrival& arrival) {
    const std::scoped_lock guard(mutex_);
    if (arrivals_.push(arrival.barrier, arrival.caller) < arrival.workers) return;
    std::uint64_t chosen = 1;
    while (const std::optional<Caller> caller = arrivals_.pop(arrival.barrier)) {
      messenger_.reply_stamped(*caller, traffic::barrier, std::exchange(chosen, 0));
    }
  });
}

void Barriers::hear(const RoundMessage& message, const Note* note) {
  Round& round = rounds_[message.round];
  const std::size_t slot = round.arrived % 2;
  round.ballots[slot] = {message.protocol_votes, message.vote != 0};
  round.notes[slot] = note != nullptr ? std::optional(*note) : std::nullopt;
  ++round.arrived;  // publishes both to `meet`
}

void Barriers::wait(std::uintptr_t barrier, int workers) {
  if (workers < 1) fail_with("barrier {:#x} is for {} workers", barrier, workers);
  if (workers == 1) return;
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  if (messenger_.waiter().this_thread().team == workers) {
    Agenda none;
    wait_for_team(barrier, workers, none);
  } else {
    wait_at_manager(barrier, workers);
  }
}

bool Barriers::wait_and_choose(std::uintptr_t barrier, int workers) {
  if (workers < 1) fail_with("barrier {:#x} is for {} workers", barrier, workers);
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  return workers == 1 || wait_at_manager(barrier, workers);
}

void Barriers::wait_working(std::uintptr_t barrier, int workers, const Agenda& agenda) {
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  wait_at_manager(barrier, workers, &agenda);
}

void Barriers::wait(std::uintptr_t barrier, Agenda& agenda) {
  const int team = messenger_.waiter().this_thread().team;
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, team);
  barriers_.add();
  const bool gives_note = messenger_.waiter().this_thread().worker == 0;
  if (agenda.note != nullptr && gives_note) offered_note_ = *agenda.note;
  if (agenda.vote) votes_here_ = true;
  wait_for_team(barrier, team, agenda);
  // Neither changes until this worker has arrived again.
  agenda.vote = vote_;
  if (agenda.note == nullptr) return;
  invariant(note_.has_value(), "a barrier's rounds spread worker 0's note to every node");
  if (note_) *agenda.note = *note_;
}

void Barriers::wait_for_team(std::uintptr_t barrier, int team, Agenda& agenda) {
  const std::uint64_t generation = generation_;
  if (++arrived_here_ < teams_.local_share(team)) {
    return work_in_team_until(barrier, agenda, [&] { return generation_ != generation; });
  }
  arrived_here_ = 0;
  current_ = barrier;
  team_nodes_ = teams_.nodes_of_team(team);
  vote_ = votes_here_.exchange(false);
  note_ = std::exchange(offered_note_, std::nullopt);
  agenda_ = &agenda;
  if (team_nodes_ > 1) {
    messenger_.count_release([this] { messenger_.protocol().barrier(*this); });
    if (agenda.work != nullptr) working_ &= ~work_stopped;
  }
  ++generation_;
  messenger_.waiter().wake();
}

void Barriers::work_until(std::uintptr_t barrier, const Agenda* agenda, multiedge::Predicate done) {
  if (agenda == nullptr || agenda->work == nullptr)
    return messenger_.waiter().block("barrier", barrier, done);
  for (;;) {
    messenger_.waiter().block("barrier", barrier, [&] { return done() || (*agenda->has_work)(); });
    if (done()) return;
    const Booked working(messenger_.probe(), Activity::compute);
    (*agenda->work)();
  }
}

void Barriers::work_in_team_until(std::uintptr_t barrier, const Agenda& agenda,
                                  multiedge::Predicate done) {
  const auto has_work = [&] { return (working_ & work_stopped) == 0 && (*agenda.has_work)(); };
  const auto work = [&] {
    if ((working_++ & work_stopped) == 0) (*agenda.work)();
    if (--working_ == work_stopped) messenger_.waiter().wake();
    return true;
  };
  const multiedge::Predicate may_begin(has_work);
  const multiedge::Predicate counted(work);
  const Agenda guarded{.has_work = &may_begin, .work = &counted};
  work_until(barrier, agenda.work != nullptr ? &guarded : nullptr, done);
}

// Work may write the worker's own shared stack even if it finds nothing to do, and the protocol
// counts on stillness once the nodes have met.
void Barriers::stop_work() {
  if (working_.fetch_or(work_stopped) != 0)
    messenger_.waiter().wait_until([&] { return working_ == work_stopped; });
}

std::uint32_t Barriers::meet(std::uint32_t votes) {
  const Agenda* const agenda = std::exchange(agenda_, nullptr);
  for (std::uint32_t number = 0; std::size_t{1} << number < team_nodes_; ++number) {
    const NodeId partner =
        node_id((index(messenger_.self()) + (std::size_t{1} << number)) % team_nodes_);
    const RoundMessage message{votes, static_cast<std::uint16_t>(number), vote_};
    if (agenda != nullptr && note_) {
      messenger_.send_stamped(partner, NotedRoundMessage{message, *note_});
    } else {
      messenger_.send_stamped(partner, message);
    }
    rounds_sent_.add();
    Round& round = rounds_[number];
    const std::uint64_t meeting = round.consumed++;
    work_until(current_, agenda, [&] { return round.arrived > meeting; });
    votes |= round.ballots[meeting % 2].protocol_votes;
    vote_ |= round.ballots[meeting % 2].vote;
    if (round.notes[meeting % 2]) note_ = round.notes[meeting % 2];
  }
  if (agenda != nullptr && agenda->work != nullptr) stop_work();
  return votes;
}

bool Barriers::wait_at_manager(std::uintptr_t barrier, int workers, const Agenda* agenda) {
  messenger_.release();
  Call call;
  messenger_.send_stamped(
      messenger_.manager_of(barrier),
      Arrival{messenger_.caller(call), barrier, static_cast<std::size_t>(workers)});
  work_until(barrier, agenda, [&] { return call.done(); });
  messenger_.protocol().acquire();
  return call.value != 0;
}

}  // namespace edgedsm
