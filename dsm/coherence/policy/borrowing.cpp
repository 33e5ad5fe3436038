#include "coherence/policy/borrowing.hpp"

namespace edgedsm::policy {
namespace {

constexpr unsigned first_loans = 14;
constexpr unsigned most_loan_doublings = 4;
constexpr unsigned most_failed_loans = 7;
constexpr std::size_t most_stray_pages = 8;

}  // namespace

Intent Borrowing::intent_for(Page page) const {
  const State state = pages_.state(page);
  if (state == State::invalid && has_loans(page)) return Intent::borrow;
  if (state == State::lent && history_.write_intent(page) == Intent::write_blind)
    return Intent::borrow;
  return history_.intent_for(page);
}

void Borrowing::on_fault(Page page) {
  // The page is needed again before the next acquire, so two nodes are using it at once.
  if (records_[page].returned_at == acquires_) fail(page);
}

// Each page is guessed at once only. If the home takes it back regularly, a plan learns that. A
// lone worker does better with its streams, but several each have too few pages to learn from.
void Borrowing::add_old_loans(Page page, Access wanted, Plan& plan) {
  if (tuning_.threads_per_node == 1 || !tuning_.loans) return;
  const auto is_old_loan = [&](Page one) {
    return pages_.state(one) == State::lent && !is_just_lent(one) && !records_[one].has_come_back;
  };
  if (wanted == Access::write && records_[page].is_read_back) ++rewritten_loans_;
  if (records_[page].is_read_back != is_old_loan(page))
    records_[page].is_read_back = is_old_loan(page);
  if (!is_old_loan(page)) return;
  records_[page].has_come_back = true;
  if (rewritten_loans_ < 2) return;
  std::size_t left = std::min(tuning_.read_ahead_pages,
                              std::size_t{1} << std::min<std::size_t>(2 * rewritten_loans_, 16));
  const Page end = page_at(std::min(index(page) + 4 * left, pages_.count()));
  for (Page next = page + 1; next != end && left != 0; ++next) {
    if (!is_old_loan(next)) continue;
    records_[next].has_come_back = true;
    plan.add(next, Intent::borrow);
    --left;
  }
}

void Borrowing::add_stray_loans(Page page, Plan& plan) const {
  if (!is_just_lent(page)) return;
  const Page end = page_at(std::min(index(page) + most_stray_pages, pages_.count()));
  for (Page next = page + 1; next != end && is_just_lent(next); ++next)
    plan.add(next, Intent::read);
}

void Borrowing::try_loans(Page page) {
  if (records_[page].trust == 0 && records_[page].failures == 0) on_diff(page, pages_.page_bytes());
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

void Borrowing::on_loan_ended(Page page, LoanEnd cause) {
  records_[page].returned_at = acquires_;
  // No release has followed the loan, so the other node is using the page at the same time.
  if (cause == LoanEnd::conflict || records_[page].borrowed_at == intervals_) fail(page);
}

void Borrowing::fail(Page page) {
  ++failures_;
  const unsigned failures = std::min<unsigned>(records_[page].failures + 1, most_failed_loans);
  records_[page] = {.diffs_to_wait = static_cast<std::uint8_t>((2U << failures) - 1),
                    .failures = static_cast<std::uint8_t>(failures)};
}

}  // namespace edgedsm::policy
