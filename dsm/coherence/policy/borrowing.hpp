// Which pages are worth borrowing: those that this node rewrites after each miss, while no other
// node uses them.
#pragma once

#include "coherence/policy/history.hpp"

namespace edgedsm::policy {

/// A large diff earns a page some loans. Nobody sees a borrowed page being written, so when those
/// are used up the page is fetched as a copy once, and its diff earns it twice as many.
class Borrowing {
 public:
  Borrowing(const PageView& pages, const Tuning& tuning, const History& history)
      : pages_(pages), tuning_(tuning), history_(history), records_(pages.count()) {}

  bool has_loans(Page page) const {
    return records_[page].loans_left != 0 && (!mostly_fail() || index(page) % 64 == 0);
  }
  Intent intent_for(Page page) const;

  void on_fault(Page page);
  /// A home that is rewriting pages which it lent in earlier epochs will want the next ones too.
  void add_old_loans(Page page, Access wanted, Plan& plan);
  /// A home that needs a page which it has only just lent has met the end of a peer's read-ahead,
  /// and will need the rest of that too.
  void add_stray_loans(Page page, Plan& plan) const;
  /// The page will probably be rewritten. If it has never been borrowed, it need not earn its
  /// loans.
  void try_loans(Page page);
  void on_diff(Page page, std::size_t bytes);
  void on_fetch(Page page) {
    if (!has_loans(page)) return;
    if (--records_[page].loans_left == 0) records_[page].failures /= 2;
    records_[page].borrowed_at = intervals_;
    if (++loans_ == 8192) halve_counts();
  }
  void on_loan_ended(Page page, LoanEnd cause);
  void on_lent(Page page) { records_[page].lent_in = barriers_; }
  /// Whether its borrower is probably still working on this home's page, so that no guess should
  /// take it back.
  bool is_just_lent(Page page) const {
    return pages_.state(page) == State::lent && records_[page].lent_in == barriers_;
  }
  void on_barrier() {
    if (++barriers_ == 0) halve_counts();
    rewritten_loans_ = 0;
  }
  void on_interval() { ++intervals_; }
  void on_acquire() { acquires_ = acquires_ % UINT16_MAX + 1; }

 private:
  struct Record {
    std::uint8_t loans_left;
    /// After a failure, so many large diffs earn nothing.
    std::uint8_t diffs_to_wait;
    std::uint8_t trust : 4;
    std::uint8_t failures : 4;
    /// The low bits of the count of barriers when it was last lent.
    std::uint8_t lent_in;
    /// The low bits of the count of intervals when it was last borrowed.
    std::uint16_t borrowed_at;
    /// The low bits of the count of acquires when its last loan ended.
    std::uint16_t returned_at;
    /// At the home: it has been taken back from a loan, and the last fault on it did that.
    bool has_come_back : 1;
    bool is_read_back : 1;
  };

  /// A failed loan costs several round trips, and a good one saves a fraction of one. So while many
  /// fail, only a few pages are borrowed, to see whether that is still so.
  bool mostly_fail() const { return failures_ > loans_ / 8 + 32; }
  void halve_counts() {
    loans_ /= 2;
    failures_ /= 2;
  }
  void fail(Page page);

  const PageView& pages_;
  const Tuning& tuning_;
  const History& history_;
  PageTable<Record> records_;
  std::uint16_t acquires_ = 1;
  std::uint16_t intervals_ = 0;
  std::uint8_t barriers_ = 0;
  /// How many pages this epoch has been seen to take back and then write.
  std::size_t rewritten_loans_ = 0;
  /// Of the latest loans.
  std::size_t loans_ = 0;
  std::size_t failures_ = 0;
};

}  // namespace edgedsm::policy
