// The policy that the settings tune: plans, streams, history, updates, parcels and migration
// together.
#include <bit>
#include <vector>

#include "coherence/policy/lapses.hpp"
#include "coherence/policy/neighbourhoods.hpp"
#include "coherence/policy/plans.hpp"
#include "coherence/policy/probation.hpp"
#include "coherence/policy/streams.hpp"
#include "coherence/policy/update_budget.hpp"

namespace edgedsm::policy {
namespace {

// Nobody sees whether a parcel is read, so a subscription runs out. A miss renews it for longer.
constexpr std::uint16_t first_parcels = 4;
constexpr std::uint16_t most_parcels = 64;
/// One epoch of writes may be an initialisation or a scatter; two are a habit.
constexpr std::uint8_t epochs_to_move = 2;
constexpr unsigned most_failed_claims = 3;
/// A page that is updated takes no fault but for writes, so it is worth this many more compares.
constexpr std::size_t updated_keep_open = 4;
/// A stream that asks for no more pages than these has not shown yet that it is one.
constexpr std::size_t most_unsure_pages = 4;

class DefaultPolicy final : public Policy {
 public:
  DefaultPolicy(const PageView& pages, const Tuning& tuning)
      : pages_(pages),
        tuning_(tuning),
        history_(pages, tuning),
        borrowing_(pages, tuning, history_),
        plans_(pages, tuning, borrowing_),
        streams_(pages, tuning, history_, borrowing_),
        updates_(pages),
        habits_(tuning.carry_pages),
        solos_(pages.count()) {}

  std::uint32_t claim(Page page, Access wanted) override { return streams_.claim(page, wanted); }

  void on_fault(Page page, Access wanted, Plan& plan) override {
    borrowing_.on_fault(page);
    neighbourhoods_.note_use(page, wanted);
    updates_.on_use(page);
    missed_ = page;
    if (pages_.state(page) == State::invalid) updates_.on_miss(page);
    borrowing_.add_stray_loans(page, plan);
    if (plans_.on_fault(page, wanted, plan)) return;
    borrowing_.add_old_loans(page, wanted, plan);
    streams_.on_fault(page, wanted, plan);
    if (wanted == Access::read && pages_.state(page) == State::invalid &&
        plan.steps().size() <= most_unsure_pages)
      neighbourhoods_.on_miss(page, plan);
    history_.on_fault(page, wanted, plan);
    plans_.on_guesses(plan);
  }

  std::uint16_t parcels_wanted(Page page) override {
    if (habits_.empty() || !history_.is_hot_miss(page)) return 0;
    const auto habit = std::ranges::find_if(
        habits_, [&](const Habit& known) { return known.page == page && known.parcels != 0; });
    if (habit == habits_.end()) {
      habits_[next_habit_++ % habits_.size()] = {page, first_parcels};
      return 0;
    }
    return std::exchange(habit->parcels, std::min<std::uint16_t>(2 * habit->parcels, most_parcels));
  }

  void on_fetch(Page page) override {
    borrowing_.on_fetch(page);
    plans_.on_fetch();
    updates_.on_fetch(page, page != missed_ && plans_.is_bulk());
  }

  void on_refetched(Page page, bool rewritten) override { updates_.on_refetched(page, rewritten); }
  Intent intent_for(Page page) override { return borrowing_.intent_for(page); }
  void on_opened(Page page) override { history_.on_opened(page); }

  bool keeps_open(Page page) override {
    const bool updated =
        tuning_.update && (at_home(pages_.state(page)) || updates_.is_updated(page));
    // A plan opens long runs for less than it takes to compare them.
    if (!at_home(pages_.state(page)) && plans_.is_bulk() && plans_.has_planned(page)) return false;
    return history_.keeps_open(page,
                               tuning_.keep_open_releases * (updated ? updated_keep_open : 1));
  }

  void on_released(Page page, bool changed, bool compared) override {
    history_.on_released(page, changed, compared);
    if (compared) plans_.on_compared(page, changed);
    if (changed) updates_.on_use(page);
  }

  void on_diff(Page page, std::size_t bytes) override { borrowing_.on_diff(page, bytes); }
  void on_lent(Page page) override {
    borrowing_.on_lent(page);
    plans_.on_lost(page);
  }
  void on_loan_ended(Page page, LoanEnd cause) override {
    borrowing_.on_loan_ended(page, cause);
    if (cause != LoanEnd::conflict) plans_.on_lost(page);
  }

  // The writer pays for each reader's copy in its release, whether or not that one reads it.
  bool pushes(Page /*page*/, std::size_t bytes, std::size_t readers) override {
    return bytes * readers <= pages_.page_bytes();
  }

  bool wants_home(Page page) override {
    Solo& solo = solos_[page];
    solo.epochs = std::min<unsigned>(solo.epochs + 1, solo.needed());
    return solo.epochs == solo.needed();
  }

  // With few writers, it saves more to have one of them as the home.
  bool gives_home_away(Page page, NodeId writer) override {
    Writers& writers = writers_[page];
    if (writers.barrier != barriers_) writers = {.barrier = barriers_};
    writers.nodes |= 1U << index(writer) % 16;
    return std::cmp_greater_equal(std::popcount(writers.nodes),
                                  std::clamp<std::size_t>(pages_.nodes() / 2, 3, 8));
  }

  void on_interval() override { borrowing_.on_interval(); }

  bool lets_copy_lapse(Page page, bool is_scattered, std::uint32_t digest) override {
    return lapses_.lets_copy_lapse(page, is_scattered, digest);
  }

  void on_acquire(bool at_barrier) override {
    at_barrier_ = at_barrier;
    if (!at_barrier) plans_.on_lock();
    borrowing_.on_acquire();
    lapses_.on_acquire();
    history_.on_acquire(at_barrier);
    updates_.on_acquire();
  }

  void on_notice(Page page, bool invalidated) override {
    if (Solo& solo = solos_[page]; solo.epochs != 0) {
      // A claim that fails has still cost every node three more meetings.
      if (solo.epochs == solo.needed() && solo.failures < most_failed_claims) ++solo.failures;
      solo.epochs = 0;
    }
    if (!at_barrier_) plans_.on_lost(page);
    updates_.on_notice(page);
    if (invalidated) history_.on_invalidated(page);
  }

  bool wants_updates(Page page, NodeId /*writer*/) override {
    return updates_.is_updated(page) && !updates_.is_in_bulk(page) && !borrowing_.has_loans(page);
  }
  Verdict on_update(Page page, std::size_t bytes) override {
    return updates_.on_update(page, bytes);
  }
  void on_updates_overflowed(Page page) override { updates_.stop(page); }
  void on_barrier(std::uint64_t name) override {
    plans_.on_barrier(name);
    streams_.on_barrier();
    neighbourhoods_.on_barrier();
    updates_.on_barrier();
    borrowing_.on_barrier();
    ++barriers_;
  }
  bool after_barrier(Plan& plan) override { return plans_.after_barrier(plan); }

  void on_loaded(Page page) override { probation_.on_loaded(page); }
  void choose_victims(std::size_t wanted, Plan& victims) override {
    probation_.choose_victims(wanted, victims);
  }
  void on_evicted(Page page) override { probation_.on_evicted(page); }

 private:
  /// A page that has had a hot miss.
  struct Habit {
    Page page;
    /// What to ask for at the next. Zero in a free entry.
    std::uint16_t parcels;
  };

  struct Solo {
    /// In how many barrier epochs this node has written the page since another node did.
    std::uint8_t epochs : 6;
    /// How often another node's write has come when this node had claimed the page.
    std::uint8_t failures : 2;

    unsigned needed() const {
      return epochs_to_move + (failures == 0 ? 0 : 1U << (2 * failures - 1));
    }
  };

  /// The nodes whose notices for a page of this home's have come since a barrier.
  struct Writers {
    std::uint16_t barrier;
    std::uint16_t nodes;
  };

  const PageView& pages_;
  const Tuning& tuning_;
  History history_;
  Borrowing borrowing_;
  Plans plans_;
  Streams streams_;
  Neighbourhoods neighbourhoods_{pages_, tuning_, borrowing_};
  UpdateBudget updates_;
  Lapses lapses_{pages_};
  Probation probation_{pages_};
  std::vector<Habit> habits_;
  std::size_t next_habit_ = 0;
  /// The page of the last fault.
  Page missed_{};
  PageTable<Writers> writers_{pages_.count()};
  std::uint16_t barriers_ = 0;
  /// Whether the last acquire was a barrier's.
  bool at_barrier_ = false;
  PageTable<Solo> solos_;
};

}  // namespace
}  // namespace edgedsm::policy

namespace edgedsm {

std::unique_ptr<Policy> make_default_policy(const PageView& pages, const Tuning& tuning) {
  return std::make_unique<policy::DefaultPolicy>(pages, tuning);
}

}  // namespace edgedsm
