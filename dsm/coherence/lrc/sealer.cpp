#include "coherence/lrc/sealer.hpp"

namespace edgedsm::lrc {

Traffic Sealer::seal(PageRun run) {
  const std::scoped_lock no_acquire(acquirer_.acting());
  auto traffic = Traffic::none;
  for_each_part(run, PageList::capacity, [&](PageRun part) {
    const PageLock locked(pages_, part);
    tables_.memory.set_access(part, Access::none);
    const TablesLock lock(tables_.mutex);
    for (const Page page : part) {
      pages_.seal(page);
      tables_.delegations.forget(page);
      if (!pages_.has_met(page)) continue;
      drop_copy(page);
      acquirer_.stop_updates(page);
      migration_.note_notice(page);
      const bool is_awaited = is_arriving(pages_.state(page)) || pages_[page].recalls != 0;
      traffic = std::max(traffic, is_awaited ? Traffic::awaited : Traffic::sent);
    }
  });
  return traffic;
}

void Sealer::drop_copy(Page page) {
  const State state = pages_.state(page);
  if (state == State::fetching) pages_.move(page, State::overtaken);
  if (state == State::dirty) pages_.move(page, State::condemned);
  if (is_valid_copy(state) || state == State::borrowed) pages_.move(page, State::invalid);
  if (state == State::home_dirty) pages_.move(page, State::home_alone);
  if (pages_.is_lent(page)) loans_.take_back(page);
}

void Sealer::forget(PageRun run) {
  const std::scoped_lock no_acquire(acquirer_.acting());
  parcels_.forget(run);
  for_each_part(run, PageList::capacity, [&](PageRun part) {
    const PageLock locked(pages_, part);
    const TablesLock lock(tables_.mutex);
    tables_.subscriptions.forget(part);
    for (const Page page : part) {
      invariant(!pages_.has_met(page) || !migration_.has_claim(page),
                "no node takes a page over for writes to its last block");
      pages_.forget(page);
    }
  });
}

}  // namespace edgedsm::lrc
