// Giving up pages when the node is short of memory.
#pragma once

#include "coherence/lrc/home_atomics.hpp"
#include "coherence/lrc/sealer.hpp"
#include "coherence/pager.hpp"

namespace edgedsm::lrc {

/// A copy is evicted as if a notice had invalidated it, and then loses its memory. The policy names
/// the victims. If those are too few, a sweep goes round the pages that have memory. It closes some
/// pages in each round, and evicts those in the next that no fault has opened again.
class Eviction final : public Pager {
 public:
  Eviction(Tables& tables, HomeCopies& copies, Intervals& intervals, Loans& loans,
           Acquirer& acquirer, Fetches& fetches, HomeAtomics& atomics, Sealer& sealer)
      : tables_(tables),
        copies_(copies),
        intervals_(intervals),
        loans_(loans),
        acquirer_(acquirer),
        fetches_(fetches),
        atomics_(atomics),
        sealer_(sealer) {}

  std::size_t evict(std::size_t wanted, std::vector<Page>* homes) override;
  void detach(std::span<const Page> pages, const std::function<bool(Page)>& add) override;
  void publish_atomics() override { atomics_.pay_owed_release(); }
  Traffic seal_for_spill(PageRun run) override { return sealer_.seal(run, true); }
  void note_arrival() override { tables_.direct.note_peers_atomic(); }
  std::size_t resident_copies() const override { return pages_.copies(); }
  void stop() override { pause(); }

  /// No copy is dropped between these two. They nest.
  void pause();
  void resume() { --tables_.eviction_pauses; }

 private:
  /// Whether the page can give up its memory now, as far as can be told with no lock.
  bool is_candidate(Page page, bool takes_homes) const;
  /// Closes up to `wanted` candidates from the sweep's hand on, and puts them on trial.
  void sweep(std::size_t wanted, bool takes_homes);
  /// Returns how many copies it has dropped. A page on trial stays if it has been opened again.
  std::size_t take(std::span<const Page> victims, std::vector<Page>* homes, bool are_on_trial);
  void drop(const PageList& pages, TablesLock& lock);

  Tables& tables_;
  PageStates& pages_ = tables_.pages;
  HomeCopies& copies_;
  Intervals& intervals_;
  Loans& loans_;
  Acquirer& acquirer_;
  Fetches& fetches_;
  HomeAtomics& atomics_;
  Sealer& sealer_;
  Counter& pages_evicted_ = tables_.counter("pages_evicted");

  // Only the thread that evicts uses these.
  Page hand_{};
  std::vector<Page> on_trial_;
};

}  // namespace edgedsm::lrc
