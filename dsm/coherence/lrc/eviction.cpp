#include "coherence/lrc/eviction.hpp"

namespace edgedsm::lrc {
namespace {

void for_each_batch(std::span<const Page> pages, std::size_t most, const auto& visit) {
  for (std::size_t at = 0; at < pages.size(); at += most)
    visit(pages.subspan(at, std::min(most, pages.size() - at)));
}

}  // namespace

void Eviction::pause() {
  const std::scoped_lock no_batch(acquirer_.acting());
  ++tables_.eviction_pauses;
}

std::size_t Eviction::evict(std::size_t wanted, std::vector<Page>* homes) {
  std::size_t dropped = 0;
  const auto missing = [&] {
    return wanted - std::min(wanted, dropped + (homes != nullptr ? homes->size() : 0));
  };
  // Advice that frees nothing is not asked for again and again.
  for (std::size_t asked = 0; missing() != 0 && asked < 2 * wanted;) {
    Plan advice;
    {
      const TablesLock lock(tables_.mutex);
      tables_.policy->choose_victims(missing(), advice);
    }
    advice.tidy(page_at(pages_.count()));
    if (advice.steps().empty()) break;
    asked += advice.steps().size();
    PageList victims;
    for (const auto [page, unused] : advice.steps()) {
      if (pages_.home(page)) victims.add(page);
    }
    dropped += take(victims, homes, false);
  }
  if (missing() == 0) return dropped;
  // A trial that has failed is followed by one that gives the program no time.
  for (int round = 0; round < 2 && dropped == 0 && (homes == nullptr || homes->empty()); ++round) {
    dropped += take(on_trial_, homes, true);
    sweep(2 * wanted, homes != nullptr);
  }
  return dropped;
}

bool Eviction::is_candidate(Page page, bool takes_homes) const {
  if (pages_.is_sealed(page) || is_arriving(pages_.state(page))) return false;
  return takes_homes || (pages_.has_met(page) && pages_[page].holds_copy);
}

void Eviction::sweep(std::size_t wanted, bool takes_homes) {
  on_trial_.clear();
  const Page start = hand_;
  for (bool has_wrapped = false; on_trial_.size() < wanted;) {
    PageRun run = tables_.memory.next_touched(hand_);
    if (has_wrapped) run = run_between(std::min(run.first, start), std::min(run.end(), start));
    if (run.count == 0) {
      hand_ = has_wrapped ? start : Page{};
      if (std::exchange(has_wrapped, true)) break;
      continue;
    }
    const TablesLock lock(tables_.mutex);
    for (hand_ = run.first; hand_ != run.end() && on_trial_.size() < wanted; ++hand_) {
      if (is_candidate(hand_, takes_homes)) on_trial_.push_back(hand_);
    }
  }
  std::ranges::sort(on_trial_);
  for_each_batch(on_trial_, tables_.tuning.batch_pages, [&](std::span<const Page> batch) {
    const PageLock locked(pages_, batch);
    tables_.memory.close(batch);
  });
}

std::size_t Eviction::take(std::span<const Page> victims, std::vector<Page>* homes,
                           bool are_on_trial) {
  std::size_t dropped = 0;
  for_each_batch(victims, tables_.tuning.batch_pages, [&](std::span<const Page> batch) {
    const std::scoped_lock no_acquire(acquirer_.acting());
    const bool is_paused = tables_.eviction_pauses != 0;
    if (is_paused) return;
    const PageLock locked(pages_, batch);
    PageList copies;
    TablesLock lock(tables_.mutex);
    for (const Page page : batch) {
      if (!is_candidate(page, true) || (are_on_trial && pages_.access(page) != Access::none))
        continue;
      const std::optional<NodeId> home = pages_.home(page);
      if (!home || home == tables_.self) {
        if (homes != nullptr) homes->push_back(page);
      } else if (!copies_.is_being_sent(page)) {
        copies.add(page);
        // The policy may name a page that has no memory here.
        dropped += are_on_trial || (pages_.has_met(page) && pages_[page].holds_copy) ? 1 : 0;
      }
    }
    drop(copies, lock);
  });
  if (!victims.empty()) tables_.messenger.fabric().flush();
  return dropped;
}

// A page's home is named to others only once it has its seed, so node 0's own may go too.
void Eviction::drop(const PageList& pages, TablesLock& lock) {
  PageList condemned;
  PageList given_back;
  for (const Page page : pages) {
    const State state = pages_.state(page);
    tables_.note(page, "evicted");
    if (state == State::clean) pages_.move(page, State::invalid);
    if (state == State::dirty) {
      pages_.move(page, State::condemned);
      condemned.add(page);
    }
    if (state == State::borrowed) {
      loans_.end(page, LoanEnd::taken);
      given_back.add(page);
    }
  }
  lock.unlock();
  pages_.settle(pages);
  loans_.give_back(given_back, Flags::copy);
  if (!condemned.empty()) intervals_.close(condemned, false);
  invariant(tables_.eviction_pauses == 0, "nothing is evicted while homes move");
  for (const Page page : pages)
    invariant(!copies_.is_being_sent(page), "a page keeps its memory while it is being sent");
  pages.for_each_run([&](PageRun run) { tables_.memory.discard(run); });
  lock.lock();
  for (const Page page : pages) {
    invariant(pages_.state(page) == State::invalid, "only an invalid page loses its memory");
    if (!pages_.has_met(page) || !pages_[page].holds_copy) continue;
    acquirer_.stop_updates(page);
    pages_.set_holds_copy(page, false);
    pages_[page].fetches = 0;
    pages_[page].was_evicted = true;
    tables_.policy->on_evicted(page);
    pages_evicted_.add();
  }
}

void Eviction::detach(std::span<const Page> pages, const std::function<bool(Page)>& add) {
  for_each_batch(pages, tables_.tuning.batch_pages, [&](std::span<const Page> batch) {
    Plan lent;
    PageList delegated;
    {
      const std::scoped_lock no_acquire(acquirer_.acting());
      if (tables_.eviction_pauses != 0) return;
      const PageLock locked(pages_, batch);
      PageList leaving;
      for (const Page page : batch) {
        if (pages_.home(page) != tables_.self || pages_.is_sealed(page)) continue;
        const bool is_lent = pages_.is_lent(page);
        const bool is_delegated = tables_.delegations.delegate(page).has_value();
        if (is_lent) lent.add(page, Intent::hide);
        if (is_delegated) delegated.add(page);
        if (!is_lent && !is_delegated && tables_.direct.close(page) && add(page)) leaving.add(page);
      }
      sealer_.seal_locked(leaving, true);
      const TablesLock lock(tables_.mutex);
      for (const Page page : leaving) tables_.policy->on_evicted(page);
    }
    if (fetches_.bring_early(lent)) tables_.messenger.fabric().flush();
    for (const Page page : delegated) atomics_.recall(page);
  });
}

}  // namespace edgedsm::lrc
