#include "coherence/lrc/migration.hpp"

namespace edgedsm::lrc {
namespace {

/// Followed by the runs whose home the sender now is.
struct Moves {
  static constexpr Kind kind = Kind::moves;
  Caller caller;
};

}  // namespace

Migration::Migration(Tables& tables)
    : tables_(tables),
      enabled_(messenger_.tuning().migrate),
      pages_migrated_(messenger_.probe().counter("pages_migrated")),
      candidates_(pages_.count()),
      moved_runs_(messenger_.tuning().moves_in_a_message) {
  messenger_.on<Moves>([this](NodeId home, const Moves& moves, ConstBytes runs) {
    while (home != tables_.self && !runs.empty()) {
      for_each_part(take<PageRun>(runs), PageList::capacity,
                    [&](PageRun part) { record(home, part); });
    }
    messenger_.reply(moves.caller);
  });
}

void Migration::wrote(Page page) {
  Record& record = pages_[page];
  if (!enabled_ || std::exchange(record.written_in_epoch, epoch_) == epoch_) return;
  record.claims_home = tables_.policy->wants_home(page);
  if (record.claims_home) candidates_[candidate_count_++] = page;
}

void Migration::note_writer(Page page, NodeId writer) {
  if (!enabled_ || spread_home_of(page) == tables_.self || pages_[page].is_gift ||
      !tables_.policy->gives_home_away(page, writer))
    return;
  pages_[page].is_gift = true;
  gifts_[gift_count_++] = page;
}

bool Migration::has_gifts() {
  const TablesLock lock(tables_.mutex);
  return enabled_ && gift_count_ >= tables_.tuning.spread_pages;
}

std::span<Page> Migration::take_gifts() {
  const TablesLock lock(tables_.mutex);
  const std::span gifts(gifts_.data(), std::exchange(gift_count_, 0));
  for (const Page page : gifts) pages_[page].is_gift = false;
  return gifts;
}

void Migration::claim_only(std::span<const Page> pages) {
  const TablesLock lock(tables_.mutex);
  candidate_count_ = 0;
  for (const Page page : pages) {
    // A node that has lost notices may not know the home. The page then stays where it is.
    invariant(is_valid_copy(pages_.state(page)) || !pages_.home(page) || pages_.has_past(page),
              "a node has a copy of each page that it is given");
    if (!is_valid_copy(pages_.state(page))) continue;  // that, or it is being freed
    pages_[page].claims_home = true;
    candidates_[candidate_count_++] = page;
  }
}

bool Migration::has_candidates() {
  const TablesLock lock(tables_.mutex);
  return std::any_of(candidates_.data(), candidates_.data() + candidate_count_,
                     [&](Page page) { return has_claim(page); });
}

void Migration::begin_epoch() {
  const TablesLock lock(tables_.mutex);
  epoch_ = epoch_ % UINT32_MAX + 1;
  candidate_count_ = 0;
}

bool Migration::migrate(Rendezvous& nodes, bool late_notices, bool other_threads) {
  constexpr std::uint32_t not_now = 1;
  constexpr std::uint32_t never = 2;
  // This also waits until every node has applied the barrier's notices under the old homes.
  const std::uint32_t objections =
      nodes.meet((late_notices ? not_now : 0) | (other_threads ? never : 0));
  if (objections != 0) {
    const TablesLock lock(tables_.mutex);
    enabled_ = enabled_ && (objections & never) == 0;
    return false;
  }
  move_claimed(nodes);
  return true;
}

void Migration::move_claimed(Rendezvous& nodes) {
  std::sort(candidates_.data(), candidates_.data() + candidate_count_);
  for (std::size_t next = 0; next < candidate_count_;) {
    const std::span runs(moved_runs_.data(), take_over(next));
    if (!runs.empty()) messenger_.ask_nodes(0, messenger_.nodes(), Moves{}, std::as_bytes(runs));
  }
  nodes.meet(0);
  const TablesLock lock(tables_.mutex);
  ++generation_;
}

std::size_t Migration::take_over(std::size_t& next_candidate) {
  std::size_t count = 0;
  RunJoiner moved([&](PageRun run) { moved_runs_[count++] = run; });
  while (next_candidate < candidate_count_ && count + 2 <= moved_runs_.size()) {
    const std::span batch(&candidates_[next_candidate],
                          std::min({candidate_count_ - next_candidate, tables_.tuning.batch_pages,
                                    moved_runs_.size() - count - 1}));
    next_candidate += batch.size();
    const PageLock locked(pages_, batch);
    TablesLock lock(tables_.mutex);
    for (const Page page : batch) {
      if (!has_claim(page) || !is_valid_copy(pages_.state(page))) continue;
      tables_.homes.move({page, 1}, tables_.self);
      tables_.delegations.forget(page);
      // The old home keeps a copy, so writes must be tracked.
      pages_.move(page, State::home_shared);
      pages_migrated_.add();
      moved.add(page);
    }
    lock.unlock();
    pages_.settle(batch);
  }
  moved.finish();
  return count;
}

void Migration::record(NodeId home, PageRun run) {
  const PageLock locked(pages_, run);
  TablesLock lock(tables_.mutex);
  for (const Page page : run) {
    const State state = pages_.state(page);
    invariant(!has_claim(page) || pages_[page].written_in_epoch != epoch_ || !is_valid_copy(state),
              "one node at most takes a page over");
    invariant(!is_arriving(state), "no page is being fetched while its home moves");
    invariant(state != State::lent && state != State::borrowed, "a lent page's home stays");
    tables_.homes.move({page, 1}, home);
    tables_.delegations.forget(page);
    // Every worker has released and stopped, so a page that is still open has nothing to send.
    if (at_home(state)) {
      invariant(state != State::home_alone, "the old home knows of the new one's copy");
      pages_.move(page, State::clean);
    }
  }
  lock.unlock();
  pages_.settle(locked.pages());
}

}  // namespace edgedsm::lrc
