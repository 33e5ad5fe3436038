#include "coherence/policy/update_budget.hpp"

namespace edgedsm::policy {
namespace {

constexpr unsigned fetch_cost = 64;
/// What an update costs beyond its bytes: its share of a frame, and a handler.
constexpr unsigned message_cost = 8;
/// Its bytes are compared, encoded, kept and applied, where a page's are only copied.
constexpr unsigned whole_page_cost = 80;
/// A page that is fetched more seldom saves too little to pay for its writers' twins meanwhile.
constexpr unsigned most_barriers_apart = 64;
/// More updates at once than these cost more than a page among many does.
constexpr unsigned most_bulk_writers = 4;
constexpr unsigned most_failures = 6;
constexpr unsigned most_trust = 5;

}  // namespace

void UpdateBudget::on_fetch(Page page, bool with_many) {
  Record& record = records_[page];
  record.bulk_credit = with_many ? 7 : std::max(record.bulk_credit - 1, 0);
  const bool is_soon =
      static_cast<std::uint16_t>(barriers_ - record.fetched_in) < most_barriers_apart;
  record.fetches = is_soon ? std::min(record.fetches + 1, 255) : 1;
  record.fetched_in = barriers_;
  record.on_trial = false;
}

void UpdateBudget::on_notice(Page page) {
  Record& record = records_[page];
  if (std::exchange(record.noticed_in, acquires_) != static_cast<std::uint8_t>(acquires_))
    record.notices = 0;
  if (++record.notices > most_bulk_writers) record.is_rewritten = true;
}

void UpdateBudget::on_use(Page page) {
  Record& record = records_[page];
  if (record.cost == 0 && !record.on_trial) return;
  if (record.on_trial && record.trust < most_trust) ++record.trust;
  record.on_trial = false;
  record.cost = 0;
}

Policy::Verdict UpdateBudget::on_update(Page page, std::size_t bytes) {
  Record& record = records_[page];
  if (std::exchange(record.acquire, acquires_) != acquires_) record.acquire_cost = 0;
  // The program has had no chance yet to use the updates of this acquire.
  const bool unread = record.on_trial && record.cost > record.acquire_cost + 2 * fetch_cost;
  const auto cost =
      static_cast<unsigned>(message_cost + bytes * whole_page_cost / pages_.page_bytes());
  record.cost += cost;
  record.acquire_cost += cost;
  if (bytes > pages_.page_bytes() / 8) record.is_rewritten = true;
  if (unread || is_in_bulk(page) || record.acquire_cost > 5 * fetch_cost / 2) {
    stop(page);
    return Policy::Verdict::stop;
  }
  if (record.on_trial) return Policy::Verdict::keep;
  if (is_valid_copy(pages_.state(page)) && record.cost < 4 * fetch_cost << record.trust) {
    return Policy::Verdict::keep;
  }
  record.on_trial = true;
  record.cost = record.acquire_cost;
  return Policy::Verdict::hide;
}

void UpdateBudget::stop(Page page) {
  Record& record = records_[page];
  if (!is_updated(page)) return;
  const unsigned failures = std::min<unsigned>(record.failures + 1, most_failures);
  record = {.failures = static_cast<std::uint8_t>(failures),
            .is_rewritten = record.is_rewritten,
            .bulk_credit = record.bulk_credit};
}

}  // namespace edgedsm::policy
