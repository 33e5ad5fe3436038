#include "coherence/lrc/sealer.hpp"

namespace edgedsm::lrc {

Traffic Sealer::seal(PageRun run, bool for_spill) {
  const std::scoped_lock no_acquire(acquirer_.acting());
  auto traffic = Traffic::none;
  for_each_part(run, for_spill ? tables_.tuning.batch_pages : PageList::capacity,
                [&](PageRun part) {
                  const PageLock locked(pages_, part);
                  traffic = std::max(traffic, seal_locked(locked.pages(), for_spill));
                });
  return traffic;
}

Traffic Sealer::seal_locked(const PageList& pages, bool for_spill) {
  pages.for_each_run([&](PageRun run) { tables_.memory.set_access(run, Access::none); });
  // Nodes that have yet to seal the pages are still using their copies, and need the notices.
  if (for_spill) intervals_.close(pages, false);
  auto traffic = Traffic::none;
  const TablesLock lock(tables_.mutex);
  for (const Page page : pages) {
    invariant(!for_spill || (pages_.state(page) != State::borrowed && !pages_.is_lent(page)),
              "no page is spilled while it is lent");
    pages_.seal(page, for_spill);
    tables_.delegations.forget(page, !for_spill);
    if (!pages_.has_met(page)) continue;
    drop_copy(page);
    acquirer_.stop_updates(page);
    migration_.note_notice(page);
    const bool is_awaited = is_arriving(pages_.state(page)) || pages_[page].recalls != 0;
    traffic = std::max(traffic, is_awaited ? Traffic::awaited : Traffic::sent);
  }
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
  tables_.messenger.waiter().wake();
}

}  // namespace edgedsm::lrc
