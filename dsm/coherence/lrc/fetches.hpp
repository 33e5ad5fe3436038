// The table of fetches in flight: bringing pages from their homes.
#pragma once

#include <vector>

#include "coherence/lrc/intervals.hpp"
#include "coherence/lrc/loans.hpp"

namespace edgedsm::lrc {

/// A fetch ends part by part as its answers come, in whichever thread gets to them. A page comes
/// back valid, or invalid again if a notice overtook it. A home takes a lent page back by fetching
/// it from itself.
///
/// Every call takes the locks that it needs, so the caller must hold none.
class Fetches {
 public:
  Fetches(Tables& tables, Intervals& intervals, Loans& loans);

  /// Fetches the plan's absent pages, and waits for `page`, which is one of the plan's. It may be
  /// absent again afterwards. With background fetching, the others may still be on their way.
  void bring(Page page, const Plan& plan);
  /// Fetches the plan's absent pages, as far as the table has room, and does not wait. Returns
  /// whether to flush.
  bool bring_early(const Plan& plan);
  /// Asks for all of the plan's absent pages, and waits only for room in the table. Returns whether
  /// to flush.
  bool bring_all(const Plan& plan);
  void await_all();

 private:
  struct Fetch {
    NodeId home;
    /// Zero in a free entry.
    std::size_t pages_left;
    bool overtaken;
    /// What the home was asked to hold.
    Timestamp required;
  };

  bool has_room() const;
  /// Whether to find out if the page is rewritten between fetches, which takes a look at the old
  /// copy.
  bool is_sampled(Page page) const { return tuning_.update && pages_[page].fetches == 2; }
  /// Starts a fetch at the home of `first`, if that page is given, and with `everywhere` at each
  /// other home that the plan names. Returns how many pages that is.
  std::size_t request(const Plan& plan, std::optional<Page> first, bool everywhere);
  /// Marks the plan's absent pages at that home as being fetched, `first` ahead of the others. It
  /// needs their locks, and returns false if the table is full.
  bool start(NodeId home, const Plan& plan, std::optional<Page> first, WantedList& request);
  void note_load(Page page);
  /// For pages that are being fetched for the first time.
  void populate(std::span<Page> pages);
  void send(const WantedList& request);
  void read_remotely(Page page, const Plan& plan);
  /// False if the home still lacked some required diffs.
  bool read(const Fetch& fetch, std::span<const Wanted> runs, bool check_versions);
  /// `bytes` are those of the batch's only run, and are absent if the pages are in place.
  void receive(const Batch& batch, std::optional<ConstBytes> bytes);
  /// Needs the tables' mutex. False if the page is of no use.
  bool arrive(Fetch& fetch, Page page, bool is_loan);
  void open_arrived(Page page, bool is_rewritten, PageList& twinned);
  void count_arrivals(Fetch& fetch, std::size_t pages);
  /// Waits until `done`, which it asks after each arrival.
  void await(multiedge::Predicate done);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  const Tuning& tuning_ = tables_.tuning;
  PageStates& pages_ = tables_.pages;
  Intervals& intervals_;
  Loans& loans_;
  Counter& fetches_ = tables_.counter("fetches");
  Counter& pages_fetched_ = tables_.counter("pages_fetched");
  Counter& pages_reloaded_ = tables_.counter("pages_reloaded");
  Counter& fetch_retries_ = tables_.counter("fetch_retries");
  Counter& pages_fetched_early_ = tables_.counter("pages_fetched_early");

  /// It is cheapest to give a page its memory and its bytes in one call, but a handler must do
  /// that, and one peer's handlers run one at a time. So a worker with helpers finds the memory.
  const bool populates_ = tuning_.has_helpers;

  // These change under the tables' mutex.
  std::vector<Fetch> table_;
  std::atomic<std::size_t> fetches_in_flight_{0};
  std::atomic<std::size_t> pages_in_flight_{0};
};

}  // namespace edgedsm::lrc
