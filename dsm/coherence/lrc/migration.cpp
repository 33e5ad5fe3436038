#include "coherence/lrc/migration.hpp"

namespace edgedsm::lrc {
namespace {

/// Followed by the runs whose home the sender now is.
struct Moves {
  static constexpr Kind kind = Kind::moves;
  Caller caller;
};

}  // namespace

Migration::Migration(const ProtocolParts& parts, PageStates& pages, Policy& policy)
    : messenger_(parts.messenger),
      homes_(parts.homes),
      pages_(pages),
      policy_(policy),
      enabled_(messenger_.tuning().migrate),
      pages_migrated_(messenger_.probe().counter("pages_migrated")),
      claims_(pages.count()),
      candidates_(pages.count()),
      moved_runs_(messenger_.tuning().moves_in_a_message) {
  messenger_.on<Moves>([this](NodeId home, const Moves& moves, ConstBytes runs) {
    if (home != messenger_.self()) record(home, runs);
    messenger_.reply(moves.caller);
  });
}

void Migration::wrote(Page page) {
  Claim& claim = claims_[page];
  if (!enabled_ || claim.epoch == epoch_) return;
  claim = {epoch_, policy_.wants_home(page)};
  if (claim.stands) candidates_[candidate_count_++] = page;
}

bool Migration::has_candidates() {
  const PageLock lock(pages_);
  return std::any_of(candidates_.data(), candidates_.data() + candidate_count_,
                     [&](Page page) { return claims_[page].stands; });
}

void Migration::begin_epoch() {
  const PageLock lock(pages_);
  epoch_ = epoch_ % 0x7FFFFFFF + 1;
  candidate_count_ = 0;
}

void Migration::migrate(Rendezvous& nodes, bool late_notices, bool other_threads) {
  constexpr std::uint32_t not_now = 1;
  constexpr std::uint32_t never = 2;
  // This also waits until every node has applied the barrier's notices under the old homes.
  const std::uint32_t objections =
      nodes.meet((late_notices ? not_now : 0) | (other_threads ? never : 0));
  if (objections != 0) {
    const PageLock lock(pages_);
    enabled_ = enabled_ && (objections & never) == 0;
    return;
  }
  std::sort(candidates_.data(), candidates_.data() + candidate_count_);
  for (std::size_t next = 0; next < candidate_count_;) {
    const std::span runs(moved_runs_.data(), take_over(next));
    if (!runs.empty()) messenger_.ask_nodes(0, messenger_.nodes(), Moves{}, std::as_bytes(runs));
  }
  nodes.meet(0);
  const PageLock lock(pages_);
  ++generation_;
}

std::size_t Migration::take_over(std::size_t& next_candidate) {
  const PageLock lock(pages_);
  std::size_t count = 0;
  RunJoiner moved([&](PageRun run) { moved_runs_[count++] = run; });
  while (next_candidate < candidate_count_ && count + 2 <= moved_runs_.size()) {
    const Page page = candidates_[next_candidate++];
    if (!claims_[page].stands || !is_valid_copy(pages_.state(page))) continue;
    homes_.move({page, 1}, messenger_.self());
    // The old home keeps a copy, so writes must be tracked.
    pages_.move(page, State::home_shared);
    pages_migrated_.add();
    moved.add(page);
  }
  moved.finish();
  pages_.settle();
  return count;
}

void Migration::record(NodeId home, ConstBytes runs) {
  const PageLock lock(pages_);
  while (!runs.empty()) {
    for (const Page page : take<PageRun>(runs)) {
      const State state = pages_.state(page);
      invariant(!claims_[page].stands || claims_[page].epoch != epoch_ || !is_valid_copy(state),
                "one node at most takes a page over");
      invariant(!is_arriving(state), "no page is being fetched while its home moves");
      homes_.move({page, 1}, home);
      // Every worker has released and stopped, so a page that is still open has nothing to send.
      if (at_home(state)) {
        invariant(state != State::home_alone, "the old home knows of the new one's copy");
        pages_.move(page, State::clean);
      }
    }
  }
  pages_.settle();
}

}  // namespace edgedsm::lrc
