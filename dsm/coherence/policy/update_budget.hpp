// Which pages are worth updating: those that keep being fetched, for as long as they are used.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm::policy {

/// An update's cost is counted in parts of the cost of fetching the page. Nobody sees a valid page
/// being read, so each time that its updates have cost a few fetches the page is hidden. If it is
/// used soon after, it is trusted for longer. If not, its updates stop, and it must be fetched more
/// often than before to get them back.
class UpdateBudget {
 public:
  explicit UpdateBudget(const PageView& pages) : pages_(pages), records_(pages.count()) {}

  bool is_updated(Page page) const {
    return records_[page].fetches > needed_fetches(records_[page]);
  }
  /// Whether much of it changes between fetches, and it is fetched with many others. That costs
  /// less than its updates would.
  bool is_in_bulk(Page page) const {
    return records_[page].is_rewritten && records_[page].bulk_credit != 0;
  }
  void on_fetch(Page page, bool with_many);
  void on_refetched(Page page, bool rewritten) {
    if (rewritten) records_[page].is_rewritten = true;
  }
  /// The program has faulted on the page, or changed it.
  void on_use(Page page);
  void on_notice(Page page);
  /// The program has had to wait for the page, so it did not come in bulk.
  void on_miss(Page page) { records_[page].bulk_credit /= 4; }
  void on_barrier() { ++barriers_; }
  void on_acquire() { ++acquires_; }
  Policy::Verdict on_update(Page page, std::size_t bytes);
  void stop(Page page);

 private:
  struct Record {
    std::uint8_t fetches;
    /// How often its updates have been stopped, and how often it has passed a trial.
    std::uint8_t failures : 3;
    std::uint8_t trust : 3;
    /// It is hidden or invalid, so a use will be seen.
    bool on_trial : 1;
    bool is_rewritten : 1;
    /// How many more fetches in small company end its time as a page of the bulk.
    std::uint8_t bulk_credit : 3;
    /// Since the last use that was seen, or the start of the trial.
    std::uint16_t cost;
    /// The low bits of the last acquire that updated it, and the cost of that acquire's updates.
    std::uint16_t acquire;
    std::uint16_t acquire_cost;
    /// The low bits of the count of barriers at its last fetch.
    std::uint16_t fetched_in;
    /// The low bits of the last acquire that had notices for it, and how many it had.
    std::uint8_t noticed_in;
    std::uint8_t notices;
  };

  static unsigned needed_fetches(const Record& record) { return 2U << record.failures; }

  const PageView& pages_;
  PageTable<Record> records_;
  std::uint16_t acquires_ = 0;
  std::uint16_t barriers_ = 0;
};

}  // namespace edgedsm::policy
