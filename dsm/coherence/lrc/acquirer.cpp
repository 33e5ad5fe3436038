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

}  // namespace

Acquirer::Acquirer(Tables& tables, HomeCopies& copies, Migration& migration, Intervals& intervals,
                   Parcels& parcels, Loans& loans)
    : tables_(tables),
      copies_(copies),
      migration_(migration),
      intervals_(intervals),
      parcels_(parcels),
      loans_(loans) {
  messenger_.on<NoticesRequest>([this](NodeId from, const NoticesRequest& asked, ConstBytes) {
    answer(from, asked.call, asked.from);
  });
  messenger_.on<Notices>([this](NodeId writer, const Notices& notices, ConstBytes body) {
    if (notices.from == lost) {
      invalidate_everything(writer, body);
    } else {
      const TablesLock lock(tables_.mutex);
      log_.store(writer, notices.from, body);
    }
    messenger_.complete(*notices.call);
  });
}

void Acquirer::acquire(bool at_barrier) {
  TablesLock lock(tables_.mutex);
  Timestamp goal = tables_.stamps.known();
  goal[tables_.self] = 0;
  const bool news = !applied_.covers(goal);
  // The notices are read in one step, so that their updates can be put in order.
  for (;;) {
    if (gather(goal, lock)) continue;
    lock.unlock();
    const std::scoped_lock one_at_a_time(acting_);
    lock.lock();
    policy_.on_acquire(at_barrier);
    const bool complete = !news || read_notices(goal);
    if (!complete) {
      updates_.distrust_up_to(goal);
      for (const WaitingUpdate* entry : updates_.staged()) mark_invalid(entry->update.page);
    }
    act(lock);
    if (complete) break;
  }
  await_own_diffs(lock);
  lock.unlock();
  if (news) messenger_.fabric().flush();
}

bool Acquirer::gather(const Timestamp& goal, TablesLock& lock) {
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

void Acquirer::request(const NodeSet& writers, TablesLock& lock) {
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
  const NodeId self = tables_.self;
  TablesLock lock(tables_.mutex);
  if (from == lost || from < log_.tail(self)) {
    std::array<std::byte, 2 * Timestamp::most_bytes> buffer;
    Bytes room = buffer;
    tables_.stamps.known().write(room);
    versions_.published().write(room);
    lock.unlock();
    messenger_.send(to, Notices{call, lost}, {buffer.data(), room.data()});
    return;
  }
  std::array<Notice, most_notices_in_a_message> buffer;
  const std::span notices = std::span(buffer).first(std::min<Position>(
      {buffer.size(), tables_.tuning.notices_in_a_message, log_.head(self) - from}));
  log_.load(self, from, notices);
  lock.unlock();
  messenger_.send(to, Notices{call, from}, std::as_bytes(notices));
}

bool Acquirer::read_notices(const Timestamp& goal) {
  const Booked applying(messenger_.probe(), Activity::protocol);
  std::array<Notice, 256> buffer;
  for (std::size_t at = 0; at < messenger_.nodes(); ++at) {
    const NodeId writer = node_id(at);
    const Position end = std::min(goal[writer], log_.head(writer));
    for (Position& position = applied_[writer]; position < end;) {
      const std::span notices =
          std::span(buffer).first(std::min<Position>(buffer.size(), end - position));
      if (!log_.load(writer, position, notices)) return false;
      for (const Notice notice : notices) read_notice(writer, ++position, notice);
    }
  }
  return true;
}

void Acquirer::read_notice(NodeId writer, Position position, Notice notice) {
  Homes& homes = tables_.homes;
  versions_.require(notice.home, writer, position);
  for (const Page page : notice.run()) {
    if (!pages_.has_past(page)) {
      homes.learn({page, 1}, notice.home);
    } else if (pages_.is_sealed(page) || homes.known(page) != notice.home) {
      continue;  // the notice is from the page's earlier life, or this node has no copy
    }
    invariant(homes.known(page) == notice.home,
              "a notice is acted on before its page's home moves");
    messenger_.probe().noticed(page);
    if (notice.home == tables_.self) {
      if (tables_.tuning.direct_diffs && pages_.twin(page) != nullptr) mark_invalid(page);
      tables_.subscriptions.note_change(page, writer);
      migration_.note_writer(page, writer);
    } else if (pages_.has_met(page)) {
      migration_.note_notice(page);
      const bool updated = updates_.stage(page, notice.home, writer, position);
      policy_.on_notice(
          page, !updated && !pages_[page].to_invalidate && is_valid_copy(pages_.state(page)));
      updated ? mark(page) : mark_invalid(page);
    }
  }
}

void Acquirer::mark(Page page) {
  if (pages_[page].noticed) return;
  pages_[page].noticed = true;
  marked_[marked_count_++] = page;
}

// A fetch that starts from now on asks for the versions that the notice requires.
void Acquirer::mark_invalid(Page page) {
  // A thread that gives a loan back calls the page invalid before it has closed it. The acquire
  // must wait for that, which it does by taking the lock of each marked page.
  if (pages_.state(page) == State::invalid && !pages_.is_locked(page)) {
    invariant(pages_.access(page) == Access::none, "an acquire leaves no stale page open");
    return;
  }
  pages_[page].to_invalidate = true;
  mark(page);
}

void Acquirer::act(TablesLock& lock) {
  parcels_.take_waiting([this](Page page) { mark(page); });
  if (marked_count_ == 0) return;
  const Booked acting(messenger_.probe(), Activity::protocol);
  lock.unlock();
  const std::span marked(marked_.data(), std::exchange(marked_count_, 0));
  std::ranges::sort(marked);
  updates_.sort_staged();
  // Each batch that closes pages interrupts the other workers.
  const bool mostly_closes = 2 * updates_.staged().size() < marked.size();
  messenger_.chores().share(
      marked.size(),
      [&](std::size_t first, std::size_t count) { act_on(marked.subspan(first, count)); },
      mostly_closes);
  lock.lock();
  updates_.discard_staged();
}

void Acquirer::act_on(std::span<const Page> pages) {
  const PageLock locked(pages_, pages);
  PageList given_back;
  TablesLock lock(tables_.mutex);
  for (const Page page : pages) {
    Record& record = pages_[page];
    if (record.to_invalidate) {
      invalidate(page, given_back);
    } else if (record.to_hide) {
      pages_.hide(page);
    }
    record.noticed = record.to_invalidate = record.to_hide = false;
  }
  lock.unlock();
  updates_.apply_staged(pages);
  parcels_.unpack(pages, applied_);
  pages_.settle(pages);
  loans_.give_back(given_back);
  // A dirty page's own changes go home before it is dropped, and come back with the next fetch.
  PageList condemned;
  for (const Page page : pages) {
    if (pages_.state(page) == State::condemned) condemned.add(page);
  }
  if (!condemned.empty()) intervals_.close(condemned, false);
}

void Acquirer::invalidate(Page page, PageList& given_back) {
  const State state = pages_.state(page);
  if (at_home(state)) copies_.expect_diff(page);
  if (state == State::fetching) pages_.move(page, State::overtaken);
  if (state == State::clean) pages_.move(page, State::invalid);
  if (state == State::dirty) pages_.move(page, State::condemned);
  if (state == State::borrowed) {
    loans_.end(page, LoanEnd::conflict);
    given_back.add(page);
  }
  if (is_valid_copy(state)) invalidations_.add();
}

// This stands in for notices that are gone: the writer may have changed any page at any home.
void Acquirer::invalidate_everything(NodeId writer, ConstBytes answer) {
  const Timestamp known = Timestamp::read(answer, messenger_.nodes());
  const Timestamp published = Timestamp::read(answer, messenger_.nodes());
  const std::scoped_lock one_at_a_time(acting_);
  TablesLock lock(tables_.mutex);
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
    if (pages_.home(page) != tables_.self) {
      migration_.note_notice(page);
      policy_.on_notice(page, is_valid_copy(pages_.state(page)));
    }
    mark_invalid(page);
  });
  log_.skip_to(writer, known[writer]);
  applied_[writer] = known[writer];
  act(lock);
}

// Nothing invalidates a home's pages, so it waits here for the diffs that it has notice of.
void Acquirer::await_own_diffs(TablesLock& lock) {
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
