// Which pages are worth borrowing: those that this node rewrites after each miss, while no other
// node uses them.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm::policy {

/// A large diff earns a page some loans. Nobody sees a borrowed page being written, so when those
/// are used up the page is fetched as a copy once, and its diff earns it twice as many.
class Borrowing {
 public:
  Borrowing(const PageView& pages, const Tuning& tuning)
      : pages_(pages), is_on_(tuning.loans), records_(pages.count()) {}

  bool wants(Page page) const {
    return records_[page].loans_left != 0 && pages_.state(page) == State::invalid;
  }

  void on_diff(Page page, std::size_t bytes) {
    if (!is_on_ || bytes < pages_.page_bytes() / 4) return;
    Record& record = records_[page];
    if (record.diffs_to_wait != 0) {
      --record.diffs_to_wait;
    } else if (record.loans_left == 0) {
      record.loans_left = first_loans << record.trust;
      record.trust = std::min<unsigned>(record.trust + 1, most_trust);
    }
  }
  void on_fetch(Page page) {
    if (records_[page].loans_left != 0) --records_[page].loans_left;
  }
  void on_loan_ended(Page page, LoanEnd cause) {
    records_[page].lost_at = acquires_;
    if (cause == LoanEnd::conflict) fail(page);
  }
  /// If the page is needed again before the next acquire, two nodes are using it at once.
  void on_fault(Page page) {
    if (records_[page].lost_at == acquires_) fail(page);
  }
  void on_acquire() { acquires_ = acquires_ % UINT16_MAX + 1; }

 private:
  static constexpr unsigned first_loans = 8;
  static constexpr unsigned most_trust = 4;
  static constexpr unsigned most_failures = 7;

  struct Record {
    std::uint8_t loans_left;
    /// After a failure, so many large diffs earn nothing.
    std::uint8_t diffs_to_wait;
    std::uint8_t trust : 4;
    std::uint8_t failures : 4;
    /// The low bits of the count of acquires when its last loan ended.
    std::uint16_t lost_at;
  };

  void fail(Page page) {
    const unsigned failures = std::min<unsigned>(records_[page].failures + 1, most_failures);
    records_[page] = {.diffs_to_wait = static_cast<std::uint8_t>((2U << failures) - 1),
                      .failures = static_cast<std::uint8_t>(failures)};
  }

  const PageView& pages_;
  bool is_on_;
  PageTable<Record> records_;
  std::uint16_t acquires_ = 1;
};

}  // namespace edgedsm::policy
