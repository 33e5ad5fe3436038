#include "coherence/lrc/acquirer.hpp"

namespace edgedsm::lrc {
namespace {

struct NoticesRequest {
  static constexpr Kind kind = Kind::notices_request;
  Call* call;
  Position from;
};

/// Followed by the notices from `from` on. If `from` is `lost`, what follows instead is the
/// writer's timestamp, and the last version that it published at each home.
struct Notices {
  static constexpr Kind kind = Kind::notices;
  Call* call;
  Position from;
};

/// A ring has wrapped past the notices that are needed.
constexpr Position lost = ~Position{0};
constexpr std::size_t most_notices_in_a_message = 2048;
/// An update whose diff has not reached its home after this many round trips is given up.
constexpr int landing_checks = 2;

}  // namespace

Acquirer::Acquirer(const ProtocolParts& parts, PageStates& pages, NoticeLog& log, Stamps& stamps,
                   Versions& versions, HomeCopies& copies, Migration& migration,
                   Subscriptions& subscriptions, Intervals& intervals, Parcels& parcels,
                   Policy& policy)
    : messenger_(parts.messenger),
      homes_(parts.homes),
      pages_(pages),
      log_(log),
      stamps_(stamps),
      versions_(versions),
      copies_(copies),
      migration_(migration),
      subscriptions_(subscriptions),
      intervals_(intervals),
      parcels_(parcels),
      policy_(policy),
      invalidations_(messenger_.probe().counter("invalidations")),
      notice_requests_(messenger_.probe().counter("notice_requests")),
      notice_overflows_(messenger_.probe().counter("notice_overflows")),
      applied_(messenger_.nodes()),
      updates_(parts, pages, versions, policy, applied_),
      condemned_(pages.count()) {
  messenger_.on<NoticesRequest>([this](NodeId from, const NoticesRequest& asked, ConstBytes) {
    const PageLock lock(pages_);
    answer(from, asked.call, asked.from);
  });
  messenger_.on<Notices>([this](NodeId writer, const Notices& notices, ConstBytes body) {
    {
      const PageLock lock(pages_);
      notices.from == lost ? invalidate_everything(writer, body)
                           : log_.store(writer, notices.from, body);
    }
    messenger_.complete(*notices.call);
  });
}

void Acquirer::acquire(bool at_barrier) {
  PageLock lock(pages_);
  Timestamp goal = stamps_.known();
  goal[messenger_.self()] = 0;
  const bool news = !applied_.covers(goal);
  // The notices are acted on in one step, so that their updates can be put in order.
  for (int checks = 0;;) {
    if (gather(goal, lock)) continue;
    if (checks++ < landing_checks && updates_.confirm_landings(goal, lock)) continue;
    policy_.on_acquire(at_barrier);
    if (!news || apply_notices(goal)) break;
    updates_.distrust_up_to(goal);
    updates_.abandon_staged([this](Page page) { invalidate(page); });
    finish_invalidating();
  }
  updates_.apply_staged();
  parcels_.unpack(applied_);
  finish_invalidating();
  await_own_diffs(lock);
  lock.unlock();
  if (news) messenger_.fabric().flush();
}

bool Acquirer::gather(const Timestamp& goal, PageLock& lock) {
  NodeSet to_ask;
  std::optional<NodeId> awaited;
  for (std::size_t at = 0; at < messenger_.nodes(); ++at) {
    const NodeId writer = node_id(at);
    if (applied_[writer] >= goal[writer]) continue;
    const bool missing = log_.head(writer) < goal[writer];
    to_ask[at] = applied_[writer] < log_.tail(writer) || (missing && !log_.eager());
    if (missing) awaited = writer;
  }
  if (to_ask.any()) {
    request(to_ask, lock);
    return true;
  }
  if (!awaited.has_value()) return false;
  // A fence orders one destination only: the lock can get here before a third node's notices.
  lock.unlock();
  messenger_.waiter().wait_until([&] { return log_.head(*awaited) >= goal[*awaited]; });
  lock.lock();
  return true;
}

void Acquirer::request(const NodeSet& writers, PageLock& lock) {
  Call call{.pending = writers.count()};
  notice_requests_.add(writers.count());
  for (std::size_t at = 0; at < messenger_.nodes(); ++at) {
    const NodeId writer = node_id(at);
    if (!writers[at]) continue;
    const bool overrun = applied_[writer] < log_.tail(writer);
    messenger_.send(writer, NoticesRequest{&call, overrun ? lost : log_.head(writer)}, {},
                    Flags::more);
  }
  lock.unlock();
  messenger_.wait(call);
  lock.lock();
}

void Acquirer::answer(NodeId to, Call* call, Position from) {
  const NodeId self = messenger_.self();
  if (from == lost || from < log_.tail(self)) {
    std::array<std::byte, 2 * Timestamp::most_bytes> buffer;
    Bytes room = buffer;
    stamps_.known().write(room);
    versions_.published().write(room);
    messenger_.send(to, Notices{call, lost}, {buffer.data(), room.data()});
    return;
  }
  std::array<Notice, most_notices_in_a_message> buffer;
  const std::span notices = std::span(buffer).first(std::min<Position>(
      {buffer.size(), messenger_.tuning().notices_in_a_message, log_.head(self) - from}));
  log_.load(self, from, notices);
  messenger_.send(to, Notices{call, from}, std::as_bytes(notices));
}

bool Acquirer::apply_notices(const Timestamp& goal) {
  const Booked applying(messenger_.probe(), Activity::protocol);
  std::array<Notice, 256> buffer;
  for (std::size_t at = 0; at < messenger_.nodes(); ++at) {
    const NodeId writer = node_id(at);
    const Position end = std::min(goal[writer], log_.head(writer));
    for (Position& position = applied_[writer]; position < end;) {
      const std::span notices =
          std::span(buffer).first(std::min<Position>(buffer.size(), end - position));
      if (!log_.load(writer, position, notices)) return false;
      for (const Notice notice : notices) apply(writer, ++position, notice);
    }
  }
  return true;
}

void Acquirer::apply(NodeId writer, Position position, Notice notice) {
  versions_.require(notice.home, writer, position);
  for (const Page page : notice.run()) {
    if (!pages_.has_past(page)) {
      homes_.learn({page, 1}, notice.home);
    } else if (pages_.is_sealed(page) || homes_.known(page) != notice.home) {
      continue;  // the notice is from the page's earlier life, or this node has no copy
    }
    invariant(homes_.known(page) == notice.home,
              "a notice is acted on before its page's home moves");
    if (notice.home == messenger_.self()) {
      copies_.expect_diff(page);
      subscriptions_.note_change(page, writer);
    } else if (pages_.has_met(page)) {
      migration_.note_notice(page);
      updates_.stage(page, notice.home, writer, position) ? policy_.on_notice(page, false)
                                                          : invalidate(page);
    }
  }
}

void Acquirer::invalidate(Page page) {
  const State state = pages_.state(page);
  if (state == State::fetching) pages_.move(page, State::overtaken);
  if (state == State::clean) pages_.move(page, State::invalid);
  if (state == State::dirty) {
    pages_.move(page, State::condemned);
    condemned_[condemned_count_++] = page;
  }
  if (is_valid_copy(state)) invalidations_.add();
  policy_.on_notice(page, is_valid_copy(state));
}

// A dirty page's own changes go home before it is dropped, and come back with the next fetch.
void Acquirer::finish_invalidating() {
  if (pages_.is_settled() && condemned_count_ == 0) return;
  const Booked closing(messenger_.probe(), Activity::protocol);
  pages_.settle();
  Page* const end =
      std::remove_if(condemned_.data(), condemned_.data() + std::exchange(condemned_count_, 0),
                     [&](Page page) { return pages_.state(page) != State::condemned; });
  if (end != condemned_.data()) intervals_.flush_condemned({condemned_.data(), end});
}

// In place of notices that are gone: the writer may have changed any page at any home.
void Acquirer::invalidate_everything(NodeId writer, ConstBytes answer) {
  const Timestamp known = Timestamp::read(answer, messenger_.nodes());
  const Timestamp published = Timestamp::read(answer, messenger_.nodes());
  if (known[writer] <= applied_[writer]) return;
  notice_overflows_.add();
  for (std::size_t home = 0; home < messenger_.nodes(); ++home) {
    versions_.require(node_id(home), writer, published[node_id(home)]);
  }
  // Notices of other writers that happened before the skipped ones are still to come.
  updates_.distrust_up_to(known);
  policy_.on_acquire(false);
  pages_.for_each_met([&](Page page) {
    updates_.forget(page);
    if (at_home(pages_.state(page))) return copies_.expect_diff(page);
    migration_.note_notice(page);
    invalidate(page);
  });
  finish_invalidating();
  log_.skip_to(writer, known[writer]);
  applied_[writer] = known[writer];
}

// Nothing invalidates a home's pages, so it waits here for the diffs that it has notice of.
void Acquirer::await_own_diffs(PageLock& lock) {
  const NodeId self = messenger_.self();
  if (versions_.confirmed(self)) return;
  const Timestamp required = versions_.required(self);
  const auto landed = [&] { return versions_.at_home().covers(required); };
  if (!landed()) {
    lock.unlock();
    {
      const Booked waiting(messenger_.probe(), Activity::data);
      messenger_.waiter().wait_until(landed);
    }
    lock.lock();
  }
  versions_.confirm(self, versions_.at_home());
}

}  // namespace edgedsm::lrc
