#include "coherence/policy/history.hpp"

namespace edgedsm::policy {
namespace {

/// A page is hot if it is missed within this many invalidating acquires of its own.
constexpr std::uint16_t hot_within = 2;
constexpr std::uint8_t full_heat = 3;
/// After this many, a twin must show that the page is still being written.
constexpr std::uint8_t most_blind_releases = 3;
/// Closing a page and opening it again costs about as much as comparing it so many times.
constexpr std::uint16_t compares_a_trap = 24;
constexpr std::uint8_t most_patience = 7;
/// More pages than these are opened in long runs, for far less, and do not stay in the cache.
constexpr std::size_t most_patient_pages = 128;

}  // namespace

History::History(const PageView& pages, const Tuning& tuning)
    : pages_(pages), tuning_(tuning), records_(pages.count()) {}

bool History::is_hot_miss(Page page) const {
  const Record& record = records_[page];
  return pages_.state(page) == State::invalid && record.invalidated_at != 0 &&
         static_cast<std::uint16_t>(age_ - record.invalidated_at) < hot_within;
}

// A copy that was written the last time is likely to be again, and a twin is cheaper than a trap.
Intent History::intent_for(Page page) const {
  return tuning_.history && records_[page].written && !at_home(pages_.state(page)) ? Intent::write
                                                                                   : Intent::read;
}

Intent History::write_intent(Page page) const {
  const Record& record = records_[page];
  return tuning_.cheap_pages && record.written && record.blind_releases < most_blind_releases
             ? Intent::write_blind
             : Intent::write;
}

bool History::is_soon(const Record& record) const {
  return record.released_at != 0 && opened_ <= most_patient_pages &&
         static_cast<std::uint16_t>(acquires_ - record.released_at) < compares_a_trap;
}

bool History::keeps_open(Page page, std::size_t idle_releases) const {
  const Record& record = records_[page];
  if (!is_open(pages_.state(page))) return idle_releases != 0 && is_soon(record);
  return record.idle_releases < idle_releases * ((record.rewritten ? 1 : 0) + record.patience);
}

void History::on_fault(Page page, Access wanted, Plan& plan) {
  if (!tuning_.history) return;
  add_neighbours(page, wanted, plan);
  if (pages_.state(page) == State::invalid) add_hot_pages(page, plan);
}

void History::add_neighbours(Page page, Access wanted, Plan& plan) {
  if (wanted != Access::write || !records_[page].written) return;
  const std::size_t reach = tuning_.history_reach_pages;
  const std::size_t first = index(page) - std::min(index(page), reach);
  const std::size_t end = std::min(index(page) + reach, pages_.count());
  for (const Page other : run_between(page_at(first), page_at(end))) {
    if (other == page || !records_[other].written) continue;
    const State state = pages_.state(other);
    if (state == State::clean || state == State::home_shared) plan.add(other, write_intent(other));
  }
}

void History::add_hot_pages(Page missed, Plan& plan) {
  const std::optional<NodeId> home = pages_.home(missed);
  const auto taken = std::ranges::remove_if(std::span(hot_).first(hot_count_), [&](Page page) {
    Record& record = records_[page];
    if (pages_.state(page) != State::invalid || record.heat == 0) return true;
    if (pages_.home(page) != home) return false;
    --record.heat;
    plan.add(page, intent_for(page));
    return true;
  });
  hot_count_ -= taken.size();
  if (is_hot_miss(missed)) records_[missed].heat = full_heat;
}

void History::on_opened(Page page) {
  Record& record = records_[page];
  ++opened_;
  record.patience =
      is_soon(record) ? std::min<int>(2 * record.patience + 1, most_patience) : record.patience / 2;
  record.rewritten = record.written;
  record.written = false;
  record.idle_releases = 0;
}

void History::on_released(Page page, bool changed, bool compared) {
  Record& record = records_[page];
  record.written = record.written || changed;
  record.unchanged = !record.written;
  record.released_at = acquires_;
  record.idle_releases = changed ? 0 : std::min(record.idle_releases + 1, 255);
  record.blind_releases =
      compared ? 0 : std::min<int>(record.blind_releases + 1, most_blind_releases);
}

void History::on_acquire(bool at_barrier) {
  at_barrier_ = at_barrier;
  aged_ = false;
  ++acquires_;
  opened_ = 0;
}

void History::on_invalidated(Page page) {
  if (!std::exchange(aged_, true)) ++age_;
  Record& record = records_[page];
  record.invalidated_at = at_barrier_ ? 0 : static_cast<std::uint16_t>(age_);
  if (!at_barrier_ && record.heat != 0 && hot_count_ < hot_.size()) hot_[hot_count_++] = page;
}

}  // namespace edgedsm::policy
