#include "coherence/lrc/sealer.hpp"

namespace edgedsm::lrc {

Traffic Sealer::seal(PageRun run) {
  pages_.seal(run);
  auto traffic = Traffic::none;
  for (const Page page : run) {
    if (!pages_.has_met(page)) continue;
    drop_copy(page);
    acquirer_.stop_updates(page);
    migration_.note_notice(page);
    traffic = std::max(traffic, is_arriving(pages_.state(page)) ? Traffic::awaited : Traffic::sent);
  }
  return traffic;
}

void Sealer::drop_copy(Page page) {
  const State state = pages_.state(page);
  if (state == State::fetching) pages_.move(page, State::overtaken);
  if (state == State::dirty) pages_.move(page, State::condemned);
  if (state == State::dirty || state == State::clean) pages_.move(page, State::invalid);
  if (state == State::home_dirty) pages_.move(page, State::home_alone);
}

void Sealer::forget(PageRun run) {
  parcels_.forget(run);
  subscriptions_.forget(run);
  for (const Page page : run) {
    if (!pages_.has_met(page)) continue;
    invariant(!migration_.has_claim(page),
              "no node takes a page over for writes to its last block");
    readers_.forget(page);
  }
  pages_.forget(run);
}

}  // namespace edgedsm::lrc
