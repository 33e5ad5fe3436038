#include "coherence/policy/history.hpp"

namespace edgedsm::policy {
namespace {

/// Nobody sees whether a guessed page is used, so a guess is made only so often without a miss.
constexpr std::uint8_t history_credit = 8;
/// A page is hot if it is missed within this many invalidating acquires of its own.
constexpr std::uint16_t hot_within = 2;
constexpr std::uint8_t full_heat = 3;
/// After this many, a twin must show that the page is still being written.
constexpr std::uint8_t most_blind_releases = 3;

}  // namespace

History::History(const PageView& pages, const Tuning& tuning)
    : pages_(pages),
      tuning_(tuning),

      records_(pages.count()),
      due_(tuning.pages_in_flight) {}

bool History::is_hot_miss(Page page) const {
  const Record& record = records_[page];
  return pages_.state(page) == State::invalid && record.invalidated_at != 0 &&
         static_cast<std::uint16_t>(age_ - record.invalidated_at) < hot_within;
}

bool History::is_expected(Page page) const {
  const Record& record = records_[page];
  // Of the pages that a lock took away, only those that were not wanted again before a barrier.
  return record.expected && pages_.state(page) == State::invalid &&
         (record.invalidated_at == 0 ||
          static_cast<std::uint16_t>(age_ - record.invalidated_at) >= age_ - barrier_age_);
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

bool History::keeps_open(Page page, std::size_t idle_releases) const {
  return records_[page].rewritten && records_[page].idle_releases < idle_releases;
}

void History::note_need(Page page) {
  Record& record = records_[page];
  record.needed_at_once =
      record.expected && record.invalidated_at == 0 && record.barrier == barriers_;
  record.credit = history_credit;
}

void History::on_fault(Page page, Access wanted, Plan& plan) {
  if (!tuning_.history) return;
  add_neighbours(page, wanted, plan);
  if (pages_.state(page) == State::invalid) add_hot_pages(page, plan);
}

// A miss follows the pages that the last barrier took away, and a write those written before.
void History::add_neighbours(Page page, Access wanted, Plan& plan) {
  const bool miss = is_expected(page);
  const bool rewrite = wanted == Access::write && records_[page].written;
  if (!miss && !rewrite) return;
  const std::size_t reach = tuning_.history_reach_pages;
  const std::size_t first = index(page) - std::min(index(page), reach);
  const std::size_t end = std::min(index(page) + reach, pages_.count());
  for (const Page other : PageRun{page_at(first), static_cast<std::uint32_t>(end - first)}) {
    if (other == page) continue;
    Record& record = records_[other];
    if (miss && is_expected(other) && record.credit != 0 &&
        (wanted == Access::read || record.written)) {
      --record.credit;
      record.needed_at_once = record.invalidated_at == 0 && record.barrier == barriers_;
      plan.add(other, intent_for(other));
    } else if (rewrite && record.written) {
      const State state = pages_.state(other);
      if (state == State::clean || state == State::home_shared)
        plan.add(other, write_intent(other));
    }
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
  record.rewritten = record.written;
  record.written = false;
  record.idle_releases = 0;
}

void History::on_released(Page page, bool changed, bool compared) {
  Record& record = records_[page];
  record.written = record.written || changed;
  record.unchanged = !record.written;
  record.idle_releases = changed ? 0 : std::min(record.idle_releases + 1, 255);
  record.blind_releases =
      compared ? 0 : std::min<int>(record.blind_releases + 1, most_blind_releases);
}

void History::on_acquire(bool at_barrier) {
  at_barrier_ = at_barrier;
  aged_ = false;
  if (!at_barrier) return;
  barrier_age_ = age_;
  ++barriers_;
  due_count_ = due_taken_ = 0;
}

void History::on_invalidated(Page page) {
  if (!std::exchange(aged_, true)) ++age_;
  Record& record = records_[page];
  record.expected = record.credit != 0;
  record.barrier = barriers_;
  record.invalidated_at = at_barrier_ ? 0 : static_cast<std::uint16_t>(age_);
  if (!at_barrier_) {
    if (record.heat != 0 && hot_count_ < hot_.size()) hot_[hot_count_++] = page;
  } else if (record.expected && record.needed_at_once && due_count_ < due_.size()) {
    due_[due_count_++] = page;
  }
}

bool History::after_barrier(Plan& plan) {
  if (!tuning_.history) return false;
  while (due_taken_ < due_count_ && !plan.full()) {
    const Page page = due_[due_taken_++];
    if (records_[page].credit == 0) continue;
    --records_[page].credit;
    plan.add(page, intent_for(page));
  }
  return due_taken_ < due_count_;
}

}  // namespace edgedsm::policy
