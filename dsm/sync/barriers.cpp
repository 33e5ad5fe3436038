#include "sync/barriers.hpp"

namespace edgedsm {

struct Barriers::RoundMessage {
  static constexpr Kind kind = Kind::barrier_round;
  std::uint64_t era;
  std::uint32_t protocol_votes;
  std::uint16_t distance;
  std::uint16_t vote;
};

struct Barriers::NotedRoundMessage {
  static constexpr Kind kind = Kind::noted_barrier_round;
  RoundMessage message;
  Note note;
};

/// Goes to every node twice. The first time, each stops beginning meetings and answers how many it
/// has begun. The second time has the least of the answers, and each answers once it has passed so
/// many barriers.
struct Barriers::EndOfRoster {
  static constexpr Kind kind = Kind::end_of_roster;
  Caller caller;
  std::uint64_t era;
  std::uint64_t from_generation;
};

namespace {
constexpr std::uintptr_t enders_queue = 8;
}

Barriers::Barriers(Messenger& messenger, Teams& teams)
    : messenger_(messenger),
      teams_(teams),
      manager_(messenger, teams),
      barriers_(messenger.probe().counter("barriers")),
      rounds_sent_(messenger.probe().counter("barrier_rounds")),
      mutex_(messenger.waiter()),
      enders_(messenger, 128) {
  messenger.on_stamped<RoundMessage>(
      [this](NodeId, const RoundMessage& message) { hear(message, nullptr); });
  messenger.on_stamped<NotedRoundMessage>(
      [this](NodeId, const NotedRoundMessage& noted) { hear(noted.message, &noted.note); });
  messenger.on<EndOfRoster>(
      [this](NodeId, const EndOfRoster& message, ConstBytes) { call_off(message); });
  teams.end_rosters_with([this](std::uint64_t era) { end_roster(era); });
}

// No worker is in a barrier of the old era: a new one begins only when they have all ended, or are
// all waiting at the manager.
bool Barriers::enter(std::uint64_t era) {
  if (era <= era_) return era == era_;
  arrived_here_ = 0;
  generation_ = meetings_begun_ = 0;
  called_off_from_ = never;
  for (Channel& channel : channels_) channel.arrived = channel.consumed = 0;
  era_ = era;
  return true;
}

void Barriers::hear(const RoundMessage& message, const Note* note) {
  const std::scoped_lock guard(mutex_);
  // A message of a meeting that was called off may come very late.
  if (!enter(message.era)) return;
  Channel& channel = channels_[message.distance];
  const std::size_t slot = channel.arrived % Channel::slots;
  channel.ballots[slot] = {message.protocol_votes, message.vote != 0};
  channel.notes[slot] = note != nullptr ? std::optional(*note) : std::nullopt;
  ++channel.arrived;  // publishes both to `listen`
}

void Barriers::end_roster(std::uint64_t era) {
  if (era == 0) era = learned_.load().era;
  if (era <= ended_era_ || era < era_) return;
  const Booked ending(messenger_.probe(), Activity::protocol);
  const std::size_t nodes = messenger_.nodes();
  // The nodes are at most one meeting apart, so their mean rounds down to the least.
  const std::uint64_t least = messenger_.ask_nodes(0, nodes, EndOfRoster{{}, era, never}) / nodes;
  messenger_.ask_nodes(0, nodes, EndOfRoster{{}, era, least});
  ended_era_ = era;
}

void Barriers::call_off(const EndOfRoster& message) {
  const std::scoped_lock guard(mutex_);
  if (!enter(message.era)) return messenger_.reply(message.caller);
  called_off_from_ = std::min({called_off_from_.load(), meetings_begun_, message.from_generation});
  invariant(generation_ <= called_off_from_, "no node has passed a barrier that is called off");
  messenger_.waiter().wake();
  // Homes may still be moving in the last barrier, and no worker may run until that is over.
  if (message.from_generation != never && generation_ < called_off_from_) {
    enders_.push(enders_queue, message.caller);
  } else {
    messenger_.reply(message.caller, called_off_from_);
  }
}

void Barriers::wait(std::uintptr_t barrier, int workers) {
  if (workers < 1) fail_with("barrier {:#x} is for {} workers", barrier, workers);
  if (workers == 1) return;
  messenger_.probe().pass_barrier();
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  if (messenger_.waiter().this_thread().team == workers) {
    Agenda none;
    gather(barrier, teams_.roster_of(workers), none);
  } else {
    wait_for_any(barrier, workers);
  }
}

bool Barriers::wait_and_choose(std::uintptr_t barrier, int workers) {
  if (workers < 1) fail_with("barrier {:#x} is for {} workers", barrier, workers);
  messenger_.probe().pass_barrier();
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  return workers == 1 || wait_for_any(barrier, workers);
}

// While a roster lasts, no other worker can run, so a barrier of its size is its own.
bool Barriers::wait_for_any(std::uintptr_t barrier, int workers) {
  const BarrierManager::Answer learned = learned_;
  if (learned.era != 0 && learned.era == era_ && learned.size == static_cast<unsigned>(workers) &&
      messenger_.waiter().this_thread().worker >= 0) {
    Agenda none;
    const Roster roster{learned.era, static_cast<int>(learned.share), messenger_.nodes()};
    const Passage passage = gather(barrier, roster, none);
    if (passage != Passage::called_off) return passage == Passage::chosen;
  }
  return wait_at_manager(barrier, workers);
}

void Barriers::wait_working(std::uintptr_t barrier, int workers, const Agenda& agenda) {
  messenger_.probe().pass_barrier();
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, workers);
  barriers_.add();
  wait_at_manager(barrier, workers, &agenda);
}

void Barriers::wait(std::uintptr_t barrier, Agenda& agenda) {
  const int team = messenger_.waiter().this_thread().team;
  messenger_.probe().pass_barrier();
  const Booked waiting(messenger_.probe(), Activity::barrier);
  const Span span(messenger_.probe(), Event::barrier, barrier, team);
  barriers_.add();
  const bool gives_note = messenger_.waiter().this_thread().worker == 0;
  if (agenda.note != nullptr && gives_note) offered_note_ = *agenda.note;
  if (agenda.vote) votes_here_ = true;
  gather(barrier, teams_.roster_of(team), agenda);
  // Neither changes until this worker has arrived again.
  agenda.vote = vote_;
  if (agenda.note == nullptr) return;
  invariant(note_.has_value(), "a barrier's rounds spread worker 0's note to every node");
  if (note_) *agenda.note = *note_;
}

Barriers::Passage Barriers::gather(std::uintptr_t barrier, const Roster& roster, Agenda& agenda) {
  if (roster.era != era_) {
    const std::scoped_lock guard(mutex_);
    enter(roster.era);
  }
  invariant(roster.era == era_, "no roster begins while the workers of another can run");
  const std::uint64_t generation = generation_;
  if (is_called_off(generation)) return Passage::called_off;
  if (roster.nodes > 1) places_here_ += messenger_.probe().place();
  if (++arrived_here_ < roster.share) {
    work_in_team_until(barrier, agenda,
                       [&] { return generation_ != generation || is_called_off(generation); });
    return generation_ != generation ? Passage::passed : Passage::called_off;
  }
  if (!begin_meeting(generation)) return Passage::called_off;
  arrived_here_ = 0;
  current_ = barrier;
  places_ = places_here_.exchange(0);
  team_nodes_ = roster.nodes;
  vote_ = votes_here_.exchange(false);
  note_ = std::exchange(offered_note_, std::nullopt);
  agenda_ = &agenda;
  if (team_nodes_ > 1) {
    messenger_.probe().meeting(true);
    meetings_.add();
    is_fork_ = agenda.is_fork;
    const auto in_protocol = [this] { messenger_.protocol().barrier(*this); };
    if (is_fork_ && messenger_.self() != NodeId{0}) {
      in_protocol();
    } else {
      messenger_.count_release(in_protocol);
    }
    messenger_.probe().meeting(false);
    if (agenda.work != nullptr) working_ &= ~work_stopped;
  }
  if (is_called_off(generation)) return Passage::called_off;
  finish_meeting();
  return messenger_.self() == NodeId{0} ? Passage::chosen : Passage::passed;
}

std::uint64_t Barriers::name() const {
  if (!note_) return current_ * 0x9e3779b97f4a7c15 + places_;
  ConstBytes note = *note_;
  return take<std::uint64_t>(note) * 0x9e3779b97f4a7c15 + take<std::uint64_t>(note) * 31 + places_;
}

bool Barriers::begin_meeting(std::uint64_t generation) {
  const std::scoped_lock guard(mutex_);
  if (is_called_off(generation)) return false;
  ++meetings_begun_;
  return true;
}

void Barriers::finish_meeting() {
  ++generation_;
  messenger_.waiter().wake();
  if (called_off_from_ == never) return;
  {
    const std::scoped_lock guard(mutex_);
    while (const std::optional<Caller> ender = enders_.pop(enders_queue)) messenger_.reply(*ender);
  }
  messenger_.fabric().flush();
}

void Barriers::work_until(std::uintptr_t barrier, const Agenda* agenda, multiedge::Predicate done) {
  if (agenda == nullptr || agenda->work == nullptr)
    return messenger_.chores().help_while_blocked("barrier", barrier, done);
  for (;;) {
    messenger_.chores().help_while_blocked("barrier", barrier,
                                           [&] { return done() || (*agenda->has_work)(); });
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

// The next wait sends it, at a moment when a partner's message can wake no other thread.
void Barriers::tell(std::size_t distance, std::uint32_t votes, bool with_note) {
  const NodeId partner = node_id((index(messenger_.self()) + distance) % team_nodes_);
  const RoundMessage message{era_, votes, static_cast<std::uint16_t>(distance), vote_};
  if (with_note && note_) {
    messenger_.send_stamped(partner, NotedRoundMessage{message, *note_}, Flags::more);
  } else {
    messenger_.send_stamped(partner, message, Flags::more);
  }
  rounds_sent_.add();
}

std::uint32_t Barriers::listen(std::size_t distance, const Agenda* agenda) {
  Channel& channel = channels_[distance];
  const std::uint64_t meeting = channel.consumed++;
  work_until(current_, agenda,
             [&] { return channel.arrived > meeting || is_called_off(generation_); });
  if (is_called_off(generation_)) return 0;
  invariant(channel.arrived <= meeting + Channel::slots,
            "no partner is further ahead than its slots");
  const std::size_t slot = meeting % Channel::slots;
  vote_ |= channel.ballots[slot].vote;
  if (channel.notes[slot]) note_ = channel.notes[slot];
  return channel.ballots[slot].protocol_votes;
}

std::uint32_t Barriers::meet(std::uint32_t votes) {
  const Agenda* const agenda = std::exchange(agenda_, nullptr);
  for (std::size_t step = 1; step < team_nodes_; step *= partners + 1) {
    const std::size_t end = std::min(step * (partners + 1), team_nodes_);
    for (std::size_t distance = step; distance < end; distance += step)
      tell(distance, votes, agenda != nullptr);
    for (std::size_t distance = step; distance < end; distance += step) {
      votes |= listen(distance, agenda);
      if (is_called_off(generation_)) return 0;
    }
  }
  if (agenda != nullptr && agenda->work != nullptr) stop_work();
  return votes;
}

// These are the messages of a meeting by which each node first hears from node 0.
void Barriers::pass_on_fork() {
  const Agenda* const agenda = std::exchange(agenda_, nullptr);
  const std::size_t self = index(messenger_.self());
  for (std::size_t step = 1; step < team_nodes_; step *= partners + 1) {
    const std::size_t end = step * (partners + 1);
    if (self >= step && self < end) listen(self - self % step, agenda);
    for (std::size_t distance = step;
         self < step && distance < end && self + distance < team_nodes_; distance += step)
      tell(distance, 0, true);
  }
  messenger_.fabric().flush();
}

bool Barriers::wait_at_manager(std::uintptr_t barrier, int workers, const Agenda* agenda) {
  Call call;
  manager_.arrive(barrier, workers, agenda != nullptr, call);
  work_until(barrier, agenda, [&] { return call.done(); });
  const BarrierManager::Answer answer = BarrierManager::answer_to(call);
  if (answer.era != 0) {
    const std::scoped_lock guard(mutex_);
    if (enter(answer.era)) learned_ = answer;
  }
  messenger_.protocol().acquire();
  return answer.chosen != 0;
}

}  // namespace edgedsm
