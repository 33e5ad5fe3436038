// The table of fetches in flight: bringing pages from their homes.
#pragma once

#include <vector>

#include "coherence/lrc/fetch_messages.hpp"
#include "coherence/lrc/intervals.hpp"

namespace edgedsm::lrc {

/// A fetch starts under the mutex, and ends page by page as its answers come, in whichever thread
/// receives them. A page comes back clean, or invalid again if a notice overtook it.
///
/// Every call needs the mutex. Those that are given the lock may let go of it.
class Fetches {
 public:
  Fetches(const ProtocolParts& parts, PageStates& pages, Versions& versions, Intervals& intervals,
          Policy& policy);

  /// Makes `page` valid, and fetches the plan's invalid pages along with it. With background
  /// fetching, those may still be on their way afterwards. Returns whether to flush.
  bool bring(Page page, const Plan& plan, PageLock& lock);
  /// Fetches the plan's invalid pages in the background, as far as the table has room. Returns
  /// whether to flush.
  bool bring_early(const Plan& plan);
  void await_all(PageLock& lock);

 private:
  struct Fetch {
    NodeId home;
    /// Zero in a free entry.
    std::size_t pages_left;
    bool overtaken;
    /// What the home was asked to hold.
    Timestamp required;
  };
  class Runs;

  bool has_room() const;
  /// Marks the plan's invalid pages at that home as being fetched, `first` ahead of the others.
  Fetch& start(NodeId home, const Plan& plan, std::optional<Page> first, Runs& runs);
  void request(const Fetch& fetch, const Runs& runs);
  /// Starts a fetch at each home that the plan names. Returns how many pages that is.
  std::size_t request_all(const Plan& plan);
  void read_remotely(Fetch& fetch, const Runs& runs, PageLock& lock);
  /// False if the home still lacked some required diffs.
  bool read(const Fetch& fetch, std::span<const PageRun> runs, bool check_versions);
  void receive(Fetch& fetch, PageRun run, ConstBytes bytes);
  /// False if the page is of no use.
  bool arrive(Fetch& fetch, Page page);
  /// Tells the policy how far the page that has come differs from the old copy.
  void sample(Page page, ConstBytes bytes);
  void count_arrivals(Fetch& fetch, std::size_t pages);
  void await_progress(PageLock& lock);

  Messenger& messenger_;
  const Tuning& tuning_;
  NodeMemory& memory_;
  PageStates& pages_;
  Versions& versions_;
  Intervals& intervals_;
  Policy& policy_;
  Counter& fetches_;
  Counter& pages_fetched_;
  Counter& fetch_retries_;
  Counter& pages_fetched_early_;

  std::vector<Fetch> table_;
  std::size_t fetches_in_flight_ = 0;
  std::size_t pages_in_flight_ = 0;
  /// Of each page that is being fetched.
  PageTable<Intent> intents_;
  PageTable<bool> fetched_before_;
  std::atomic<std::uint64_t> arrivals_{0};
};

}  // namespace edgedsm::lrc
