// Plans: a program that repeats itself needs the same pages whenever it passes the same barriers.
#pragma once

#include "coherence/policy/borrowing.hpp"
#include "coherence/policy/plan_book.hpp"

namespace edgedsm::policy {

/// An epoch's *site* is named after the barrier that began it and the few before. A page that two
/// epochs of one site have needed is made ready at the start of the later ones, and so takes no
/// fault. Nobody then sees whether it is still used, so it goes on *trial* at growing intervals:
/// the two ends of its run stay closed, and if they take no fault the run is looked at page by
/// page.
class Plans {
 public:
  Plans(const PageView& pages, const Tuning& tuning, const Borrowing& borrowing);

  /// Ends an epoch, and begins the next.
  void on_barrier(std::uint64_t barrier);
  /// Adds the next pages that the epoch will need. Returns whether there may be more.
  bool after_barrier(Plan& plan);
  /// Returns whether the site knows the page. The plan is then complete.
  bool on_fault(Page page, Access wanted, Plan& plan);
  /// Notes what is being made ready for a fault of which the site knew nothing.
  void on_guesses(const Plan& plan);
  void on_fetch() { ++fetched_; }
  /// The page has been taken away in the middle of the epoch.
  void on_lost(Page page) { mark_of(page).was_lost = true; }
  void on_compared(Page page, bool changed);
  void on_lock() { has_released_ = true; }
  /// Whether this epoch fetches so many pages that their latency does not matter, and has taken no
  /// lock.
  bool is_bulk() const;
  bool has_planned(Page page) const { return shown(page).is_planned; }

 private:
  /// What the current epoch has shown of a page.
  struct Mark {
    std::uint32_t epoch;
    /// It has faulted or been guessed, and is in the list of such pages.
    bool is_seen : 1;
    bool has_faulted : 1;
    bool was_absent : 1;
    bool is_written : 1;
    bool write_has_faulted : 1;
    bool is_late : 1;
    bool was_lost : 1;
    /// What a release has found by comparing it with a twin.
    bool is_unchanged : 1;
    bool is_changed : 1;
    /// The plan has dealt with it, and in what way.
    bool is_planned : 1;
    bool is_on_trial : 1;
    bool is_probe : 1;
  };

  /// The last site that began with a barrier.
  struct Sibling {
    std::uint64_t barrier;
    std::uint64_t site;
  };

  /// Gives the new site what the last epoch of another needed, as if it had seen that once.
  void inherit(std::uint64_t name);
  Mark& mark_of(Page page);
  Mark shown(Page page) const { return marks_[page].epoch == epoch_ ? marks_[page] : Mark{}; }
  void see(Page page, bool writes);
  std::uint16_t age_of(const Need& need) const { return site_->visits - need.visit; }
  /// Empty if the page is as ready as it can be.
  std::optional<Intent> intent_for(const Need& need) const;
  bool is_due(const Need& need) const;
  bool is_trial_due(const Need& need) const { return need.credit == 0 && is_due(need); }
  /// Whether two needs that follow each other in the list share a trial.
  bool share_trial(const Need& one, const Need& next) const;
  /// For a miss of which the site knows nothing. The page was last needed in that epoch.
  bool follow_other_site(std::uint32_t epoch, Page page, Plan& plan);
  /// Null if the site's list does not have the page.
  const Need* find_need(const PlanBook::Site& site, Page page) const;
  std::size_t widest_window() const;
  /// Offers `add` the needs of the same visit that lie around `found`, until it has taken `most`.
  /// Returns how many it took.
  std::size_t add_neighbours(const PlanBook::Site& site, const Need& found, std::size_t most,
                             const auto& add);
  void end_epoch();
  void judge(std::span<Need> needs) const;
  void vote_for(std::uint8_t period) const;
  void review(Need& need) const;
  void add_new_needs();

  const PageView& pages_;
  const Tuning& tuning_;
  const Borrowing& borrowing_;
  PlanBook book_;
  /// Null before the first barrier.
  PlanBook::Site* site_ = nullptr;
  /// The last few barriers, the latest first.
  std::array<std::uint64_t, 3> barriers_{};
  std::array<Sibling, 256> siblings_{};
  std::uint32_t epoch_ = 1;
  /// The names of the latest epochs' sites.
  std::array<std::uint64_t, 256> recent_sites_{};
  PageTable<Mark> marks_;
  LazyArray<Page> seen_;
  std::size_t seen_count_ = 0;
  /// How many of the site's needs `after_barrier` has passed.
  std::size_t planned_count_ = 0;
  /// How many pages a fault on a known page may bring along.
  std::size_t window_ = 0;
  /// The same for a page that another site knows.
  std::size_t other_window_ = 0;
  /// How many pages the epoch has fetched, and how many of them the plan has asked for.
  std::uint32_t fetched_ = 0;
  std::uint32_t planned_fetches_ = 0;
  bool has_released_ = false;
};

}  // namespace edgedsm::policy
