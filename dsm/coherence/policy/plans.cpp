#include "coherence/policy/plans.hpp"

#include <numeric>

namespace edgedsm::policy {
namespace {

/// No trial stands for more pages than these.
constexpr std::size_t trial_pages = 64;
/// How often a need is met with no trial, by the trials that it has passed.
constexpr std::array<std::uint8_t, 5> credits{0, 8, 32, 128, 255};
/// A planned page is forgotten if it has been ready anyway for so many of its periods.
constexpr std::size_t idle_periods = 8;
/// Each visit reads the site's whole list. So the longer that is, the sooner it forgets a page that
/// it has seen only once.
constexpr std::size_t remembered_needs = 32768;
constexpr std::size_t few_failures = 8;
constexpr std::size_t first_window = 8;
constexpr std::size_t other_window_step = 4;
/// A fault looks no further than this along the list.
constexpr std::ptrdiff_t farthest_need = 1024;
/// A site with more needs than these does not test with twins whether its writes change anything.
constexpr std::size_t most_tested_needs = 1024;
constexpr std::size_t bulk_bytes = 256 << 10;

std::uint64_t mixed(std::uint64_t name, std::uint64_t more) {
  return (name ^ name >> 29 ^ more) * 0x9e3779b97f4a7c15;
}

}  // namespace

Plans::Plans(const PageView& pages, const Tuning& tuning, const Borrowing& borrowing)
    : pages_(pages),
      tuning_(tuning),
      borrowing_(borrowing),
      book_(tuning),
      marks_(pages.count()),
      seen_(pages.count()) {}

Plans::Mark& Plans::mark_of(Page page) {
  if (marks_[page].epoch != epoch_) marks_[page] = {.epoch = epoch_};
  return marks_[page];
}

bool Plans::is_bulk() const {
  const std::size_t pages =
      std::max({fetched_, planned_fetches_, site_ != nullptr ? site_->fetched : 0});
  return !has_released_ && pages * pages_.page_bytes() > bulk_bytes;
}

void Plans::on_barrier(std::uint64_t barrier) {
  if (site_ != nullptr) end_epoch();
  seen_count_ = planned_count_ = planned_fetches_ = fetched_ = 0;
  window_ = first_window;
  other_window_ = 0;
  has_released_ = false;
  if (!tuning_.history) return;
  std::shift_right(barriers_.begin(), barriers_.end(), 1);
  barriers_.front() = barrier;
  std::uint64_t name = 0;
  for (const std::uint64_t one : barriers_) name = mixed(name, one);
  site_ = &book_.site(name);
  while (site_->is_divided) {
    name = mixed(name, 1 + site_->visits);
    site_->visits = (site_->visits + 1) % site_->period;
    site_ = &book_.site(name);
  }
  Sibling& sibling = siblings_[barrier * 0x9e3779b97f4a7c15 >> 56];
  if (site_->visits++ == 0 && site_->count == 0 && sibling.barrier == barrier)
    inherit(sibling.site);
  sibling = {barrier, name};
  recent_sites_[++epoch_ % recent_sites_.size()] = name;
}

// The first step of a loop comes from other barriers than the later ones, and mostly does the same.
void Plans::inherit(std::uint64_t name) {
  const PlanBook::Site* const sibling = book_.find(name);
  if (sibling == nullptr || sibling == site_ || !book_.resize(*site_, sibling->count)) return;
  std::size_t count = 0;
  for (const Need& need : book_.needs_of(*sibling)) {
    if (need.visit != sibling->visits) continue;
    book_.needs_of(*site_)[count++] = {.page = need.page,
                                       .writes = need.writes,
                                       .is_fetched_to_read = need.is_fetched_to_read,
                                       .is_late = need.is_late};
  }
  book_.resize(*site_, count);
  site_->fetched = sibling->fetched;
}

std::optional<Intent> Plans::intent_for(const Need& need) const {
  const State state = pages_.state(need.page);
  const bool writes = need.writes && !(is_absent(state) && need.is_fetched_to_read);
  const bool with_twin = writes && !need.is_late;
  if (state == State::invalid) {
    if (!pages_.home(need.page)) return std::nullopt;
    return borrowing_.has_loans(need.page) ? Intent::borrow
           : with_twin                     ? Intent::write
                                           : Intent::read;
  }
  if (state == State::lent) return writes ? Intent::borrow : Intent::read;
  // A twin spares the peers their copies if the values stay the same.
  if (state == State::home_shared && need.writes) {
    const bool is_blind =
        need.is_late || (!need.is_contended && (need.changes || site_->count > most_tested_needs));
    return tuning_.cheap_pages && is_blind ? Intent::write_blind : Intent::write;
  }
  if (state == State::clean && with_twin && pages_.access(need.page) != Access::none)
    return Intent::write;
  return std::nullopt;
}

bool Plans::is_due(const Need& need) const {
  return need.period != 0 && age_of(need) % need.period == 0 &&
         (need.trust != 0 || !site_->is_fickle);
}

bool Plans::share_trial(const Need& one, const Need& next) const {
  return next.page == one.page + 1 && index(next.page) % trial_pages != 0 &&
         one.writes == next.writes && !one.is_doubtful && !next.is_doubtful;
}

bool Plans::after_barrier(Plan& plan) {
  if (site_ == nullptr) return false;
  const std::span needs = book_.needs_of(*site_);
  // Each node begins elsewhere in its list, so that they do not all ask the same home at once.
  const std::size_t start = needs.size() * index(pages_.self()) / pages_.nodes();
  for (; planned_count_ < needs.size() && !plan.full(); ++planned_count_) {
    const std::size_t at = (start + planned_count_) % needs.size();
    const Need& need = needs[at];
    // A home interrupts its workers for each request that takes pages from one of its page tables.
    if (2 * plan.steps().size() > Plan::capacity &&
        index(need.page) / tuning_.table_pages !=
            index(plan.steps().back().page) / tuning_.table_pages)
      break;
    const std::optional<Intent> intent = is_due(need) ? intent_for(need) : std::nullopt;
    if (!intent) continue;
    const auto is_on_trial = [&](std::size_t other) {
      return is_trial_due(needs[other]) &&
             (shown(needs[other].page).is_on_trial || intent_for(needs[other]));
    };
    Mark& mark = mark_of(need.page);
    mark.is_planned = true;
    mark.was_absent = is_absent(pages_.state(need.page));
    planned_fetches_ += mark.was_absent ? 1 : 0;
    mark.is_on_trial = need.credit == 0;
    mark.is_probe = mark.is_on_trial && !(at != 0 && share_trial(needs[at - 1], need) &&
                                          is_on_trial(at - 1) && at + 1 != needs.size() &&
                                          share_trial(need, needs[at + 1]) && is_on_trial(at + 1));
    if (!mark.is_probe) {
      plan.add(need.page, *intent);
    } else if (is_absent(pages_.state(need.page))) {
      plan.add(need.page, *intent == Intent::borrow ? Intent::borrow_hidden : Intent::hide);
    }
  }
  return planned_count_ < needs.size();
}

void Plans::see(Page page, bool writes) {
  Mark& mark = mark_of(page);
  // To make it ready at the barrier would have been of no use.
  if (mark.was_lost && !mark.is_seen) return;
  if (!mark.is_seen) seen_[seen_count_++] = page;
  mark.is_seen = true;
  mark.was_absent = mark.was_absent || is_absent(pages_.state(page));
  if (writes && !mark.is_written) mark.is_late = has_released_;
  mark.is_written = mark.is_written || writes;
}

bool Plans::on_fault(Page page, Access wanted, Plan& plan) {
  if (site_ == nullptr) return false;
  const bool is_first = !shown(page).has_faulted;
  const std::uint32_t last_epoch = marks_[page].epoch;
  see(page, wanted == Access::write);
  Mark& mark = mark_of(page);
  mark.has_faulted = true;
  mark.write_has_faulted = mark.write_has_faulted || wanted == Access::write;
  if (mark.was_lost) return false;
  const Need* const found = find_need(*site_, page);
  if (found == nullptr) return wanted == Access::read && follow_other_site(last_epoch, page, plan);
  if (wanted == Access::write && !found->writes) return false;
  if (mark.is_planned) return is_first || mark.is_probe;

  // The site has seen this page before, so it will probably go on as it did then.
  const std::size_t count = add_neighbours(*site_, *found, window_, [&](const Need& need) {
    const std::optional<Intent> intent = intent_for(need);
    if (!intent || (shown(need.page).is_seen && wanted != Access::write)) return false;
    plan.add(need.page, *intent);
    see(need.page, *intent >= Intent::write);
    if (need.is_late) mark_of(need.page).is_late = true;
    return true;
  });
  if (count == window_) window_ = std::min(4 * window_, widest_window());
  return count != 0;
}

// Another routine may go through the same data. That is less sure, so the window grows slowly.
bool Plans::follow_other_site(std::uint32_t epoch, Page page, Plan& plan) {
  if (pages_.state(page) != State::invalid || epoch_ - epoch >= recent_sites_.size()) return false;
  const PlanBook::Site* const other = book_.find(recent_sites_[epoch % recent_sites_.size()]);
  const Need* const found = other != nullptr ? find_need(*other, page) : nullptr;
  if (found == nullptr) return false;
  other_window_ = std::min(other_window_ + other_window_step, widest_window());
  return 0 != add_neighbours(*other, *found, other_window_, [&](const Need& need) {
           if (pages_.state(need.page) != State::invalid || !pages_.home(need.page) ||
               shown(need.page).is_seen || borrowing_.has_loans(need.page))
             return false;
           plan.add(need.page, Intent::read);
           see(need.page, false);
           return true;
         });
}

const Need* Plans::find_need(const PlanBook::Site& site, Page page) const {
  const std::span needs = book_.needs_of(site);
  const auto found = std::ranges::lower_bound(needs, page, {}, &Need::page);
  return found != needs.end() && found->page == page ? &*found : nullptr;
}

std::size_t Plans::widest_window() const {
  return std::min(4 * tuning_.history_reach_pages * tuning_.threads_per_node, Plan::capacity - 1);
}

// A program that follows pointers reads the pages before this one too.
std::size_t Plans::add_neighbours(const PlanBook::Site& site, const Need& found, std::size_t most,
                                  const auto& add) {
  const std::span needs = book_.needs_of(site);
  const std::ptrdiff_t start = &found - needs.data();
  std::size_t count = 0;
  for (const std::ptrdiff_t step : {1, -1}) {
    const std::ptrdiff_t end =
        std::clamp<std::ptrdiff_t>(start + step * farthest_need, -1, std::ssize(needs));
    for (std::ptrdiff_t at = start + step; at != end && count < most; at += step) {
      const Mark mark = shown(needs[at].page);
      if (step < 0 && needs[at].writes) continue;
      if (needs[at].visit == found.visit && !mark.is_planned && !mark.was_lost &&
          !mark.is_written && add(needs[at]))
        ++count;
    }
  }
  return count;
}

void Plans::on_guesses(const Plan& plan) {
  if (site_ == nullptr) return;
  for (const auto [page, intent] : plan.steps()) {
    // A hidden page shows its use by a fault of its own.
    if (intent == Intent::hide || intent == Intent::borrow_hidden) continue;
    // A user's policy may have added any page at all.
    if (index(page) >= pages_.count()) continue;
    const State state = pages_.state(page);
    const bool writes = intent >= Intent::write;
    if (is_absent(state) || (writes && (state == State::clean || state == State::home_shared)))
      see(page, writes);
  }
}

void Plans::on_compared(Page page, bool changed) {
  Mark& mark = marks_[page];
  if (mark.epoch != epoch_) return;
  mark.is_changed = mark.is_changed || changed;
  mark.is_unchanged = !mark.is_changed;
}

// A run has passed its trial if both of its ends have been used.
void Plans::judge(std::span<Need> needs) const {
  std::size_t passed = 0;
  std::size_t failed = 0;
  for (std::size_t first = 0, last = 0; first < needs.size(); first = ++last) {
    if (!shown(needs[first].page).is_on_trial) continue;
    const auto is_inner = [&](std::size_t at) {
      return at < needs.size() && shown(needs[at].page).is_on_trial &&
             !shown(needs[at].page).is_probe;
    };
    while (is_inner(last + 1)) ++last;
    if (last != first && last + 1 < needs.size()) ++last;
    const bool has_passed =
        shown(needs[first].page).has_faulted && shown(needs[last].page).has_faulted;
    if (has_passed) vote_for(needs[first].period);
    for (Need& need : needs.subspan(first, last - first + 1)) {
      const Mark mark = shown(need.page);
      if (has_passed || mark.has_faulted) {
        ++passed;
        need.trust = std::min<std::size_t>(need.trust + 1, credits.size() - 1);
        need.credit = credits[need.trust];
        need.is_doubtful = false;
      } else if (mark.is_probe) {
        ++failed;
        need.period = need.trust = 0;
      } else {
        need.is_doubtful = true;
      }
    }
  }
  if (failed > passed + few_failures) site_->is_fickle = true;
}

void Plans::vote_for(std::uint8_t period) const {
  if (period == 1) return;
  if (site_->lead == 0) site_->period = period;
  site_->lead = site_->period == period ? std::min<int>(site_->lead + 1, tuning_.visits_to_divide)
                                        : site_->lead - 1;
}

void Plans::review(Need& need) const {
  const Mark mark = shown(need.page);
  if (mark.is_planned ? need.period == 0 : !mark.is_seen) return;
  if (mark.is_planned) {
    if (need.credit != 0) --need.credit;
  } else {
    const unsigned period = std::gcd<unsigned>(need.period, age_of(need));
    if (site_->is_fickle && period == need.period) need.trust = std::max<int>(need.trust, 1);
    if (period != need.period) need.trust = need.credit = 0;
    need.period = period <= UINT8_MAX ? period : 0;
  }
  need.visit = site_->visits;
  need.has_write_faulted = need.has_write_faulted || mark.write_has_faulted;
  need.changes = mark.is_changed || (need.changes && !mark.is_on_trial);
  if (mark.is_planned && !mark.is_probe && mark.write_has_faulted && need.writes && !mark.is_late)
    need.is_contended = true;
  // A page may be written with the values that it had, and only a fault shows that.
  const bool is_in_vain =
      mark.is_unchanged && !mark.write_has_faulted && need.trust <= 1 && !need.is_late;
  if (is_in_vain) {
    mark.was_absent ? void(need.is_fetched_to_read = true)
                    : void(need.writes = need.has_write_faulted);
  } else if (mark.is_written) {
    need.is_late = mark.is_late || (need.writes && need.is_late);
    need.writes = true;
    if (mark.was_absent) need.is_fetched_to_read = false;
  }
}

void Plans::end_epoch() {
  site_->fetched = fetched_;
  const std::span needs = book_.needs_of(*site_);
  const auto is_out_of_turn = [&](const Need& need) {
    const Mark mark = shown(need.page);
    return mark.is_seen && !mark.is_planned && age_of(need) % site_->period != 0;
  };
  if (site_->lead != 0 && site_->surprises < tuning_.visits_to_divide &&
      std::ranges::any_of(needs, is_out_of_turn))
    ++site_->surprises;
  judge(needs);
  // A page that several visits of each period need has no period of its own.
  if (site_->surprises == tuning_.visits_to_divide && site_->lead == tuning_.visits_to_divide) {
    site_->is_divided = true;
    site_->visits = 0;
    return void(book_.resize(*site_, 0));
  }
  const std::size_t memory =
      std::clamp<std::size_t>(remembered_needs / (needs.size() + 1), 4, UINT8_MAX);
  std::size_t kept = 0;
  for (Need need : needs) {
    review(need);
    if (marks_[need.page].epoch == epoch_) marks_[need.page].is_seen = false;
    if (age_of(need) < (need.period != 0 ? idle_periods * need.period : memory))
      needs[kept++] = need;
  }
  book_.resize(*site_, kept);
  add_new_needs();
}

void Plans::add_new_needs() {
  const auto is_known = [&](Page page) { return !marks_[page].is_seen; };
  const std::span added(seen_.data(),
                        std::remove_if(seen_.data(), seen_.data() + seen_count_, is_known));
  std::size_t old = site_->count;
  if (added.empty() || !book_.resize(*site_, old + added.size())) return;
  std::ranges::sort(added);
  const std::span needs = book_.needs_of(*site_);
  // The program has changed its pattern, so the old one must show that it still holds.
  if (added.size() > old / 4 + few_failures) {
    for (Need& need : needs.first(old)) need.credit = 0;
  }
  for (std::size_t left = added.size(); left != 0;) {
    Need& place = needs[old + left - 1];
    if (old != 0 && needs[old - 1].page > added[left - 1]) {
      place = needs[--old];
      continue;
    }
    const Mark mark = marks_[added[--left]];
    const bool writes = mark.write_has_faulted || (mark.is_written && !mark.is_unchanged);
    place = {.page = added[left],
             .visit = site_->visits,
             .writes = writes,
             .has_write_faulted = mark.write_has_faulted,
             .is_fetched_to_read = !writes && mark.was_absent,
             .is_late = mark.is_late};
  }
}

}  // namespace edgedsm::policy
