#include "coherence/policy/borrowing.hpp"

namespace edgedsm::policy {
namespace {

constexpr unsigned first_loans = 14;
constexpr unsigned most_loan_doublings = 4;
constexpr unsigned most_failed_loans = 7;
/// The search for pages that left together ends after so many in a row that did not.
constexpr std::int64_t widest_gap = 1024;

}  // namespace

Intent Borrowing::intent_for(Page page) const {
  const State state = pages_.state(page);
  if (state == State::invalid && has_loans(page)) return Intent::borrow;
  if (state == State::lent && history_.write_intent(page) == Intent::write_blind)
    return Intent::borrow;
  return history_.intent_for(page);
}

bool Borrowing::on_fault(Page page, Plan& plan) {
  // The page is needed again before the next acquire, so two nodes are using it at once.
  if (records_[page].returned_at == acquires_) fail(page);
  const std::uint8_t epoch = records_[page].left_in_epoch;
  if (epoch == 0) return false;
  records_[page].left_in_epoch = 0;
  // One page stays closed. Its fault asks for more while the program still has pages to work on.
  const std::size_t window = tuning_.read_ahead_pages;
  const std::size_t marker = tuning_.background_fetch ? window / 4 : window;
  std::size_t count = 0;
  for (Page next = page + 1, last = page;
       count + 1 < window && next - last < widest_gap && index(next) < pages_.count(); ++next) {
    if (records_[next].left_in_epoch != epoch) continue;
    last = next;
    if (!is_absent(pages_.state(next))) continue;
    const Intent intent = intent_for(next);
    plan.add(next, ++count != marker          ? intent
                   : intent == Intent::borrow ? Intent::borrow_hidden
                                              : Intent::hide);
  }
  return true;
}

void Borrowing::on_diff(Page page, std::size_t bytes) {
  if (!tuning_.loans || bytes < pages_.page_bytes() / 4) return;
  Record& record = records_[page];
  if (record.diffs_to_wait != 0) {
    --record.diffs_to_wait;
  } else if (record.loans_left == 0) {
    record.loans_left = first_loans << record.trust;
    record.trust = std::min<unsigned>(record.trust + 1, most_loan_doublings);
  }
}

// A barrier's notices are for the writes of the epoch before it.
void Borrowing::on_invalidated(Page page) {
  if (!has_loans(page) && !changes_hands(page)) return;
  records_[page].left_in_epoch =
      has_loans(page) ? label_of(pages_.epoch() - (at_barrier_ ? 1 : 0)) : 0;
}

void Borrowing::on_loan_ended(Page page, LoanEnd cause) {
  records_[page].returned_at = acquires_;
  records_[page].left_in_epoch = cause == LoanEnd::taken ? label_of(pages_.epoch()) : 0;
  if (cause == LoanEnd::conflict) fail(page);
}

void Borrowing::on_acquire(bool at_barrier) {
  acquires_ = acquires_ % UINT16_MAX + 1;
  at_barrier_ = at_barrier;
}

void Borrowing::fail(Page page) {
  const unsigned failures = std::min<unsigned>(records_[page].failures + 1, most_failed_loans);
  records_[page] = {.diffs_to_wait = static_cast<std::uint8_t>((2U << failures) - 1),
                    .failures = static_cast<std::uint8_t>(failures)};
}

}  // namespace edgedsm::policy
