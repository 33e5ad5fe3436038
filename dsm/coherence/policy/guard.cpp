#include "coherence/policy/guard.hpp"

namespace edgedsm::policy {
namespace {

constexpr unsigned most_plans_after_barrier = 64;

/// The pages as the user's policy sees them: one that does not exist is invalid, and has no home.
class GuardedPages final : public PageView {
 public:
  GuardedPages(const PageView& pages, Counter& ignored) : pages_(pages), ignored_(ignored) {}

  /// Returns `in_range`, and counts it if it is false.
  bool admit(bool in_range) const {
    if (!in_range) ignored_.add();
    return in_range;
  }
  bool admit(Page page) const { return admit(exists(page)); }
  bool exists(Page page) const { return index(page) < count(); }

  std::size_t count() const override { return pages_.count(); }
  std::size_t page_bytes() const override { return pages_.page_bytes(); }
  State state(Page page) const override {
    return exists(page) ? pages_.state(page) : State::invalid;
  }
  std::optional<NodeId> home(Page page) const override {
    return exists(page) ? pages_.home(page) : std::nullopt;
  }
  Access access(Page page) const override {
    return exists(page) ? pages_.access(page) : Access::none;
  }
  int worker() const override { return pages_.worker(); }
  std::size_t fault_offset() const override { return pages_.fault_offset(); }
  std::uintptr_t fault_instruction() const override { return pages_.fault_instruction(); }
  NodeId self() const override { return pages_.self(); }
  std::size_t nodes() const override { return pages_.nodes(); }
  std::size_t bound() const override { return pages_.bound(); }

 private:
  const PageView& pages_;
  Counter& ignored_;
};

/// The default policy as the user's sees it. Its tables must not be asked for a page beyond them.
class GuardedStandard final : public Policy {
 public:
  GuardedStandard(const GuardedPages& pages, std::unique_ptr<Policy> inner)
      : pages_(pages), inner_(std::move(inner)) {}

  std::uint32_t claim(Page page, Access wanted) override {
    return pages_.admit(page) ? inner_->claim(page, wanted) : 1;
  }
  void on_fault(Page page, Access wanted, Plan& plan) override {
    if (pages_.admit(page)) inner_->on_fault(page, wanted, plan);
  }
  std::uint16_t parcels_wanted(Page page) override {
    return pages_.admit(page) ? inner_->parcels_wanted(page) : 0;
  }
  void on_fetch(Page page) override {
    if (pages_.admit(page)) inner_->on_fetch(page);
  }
  Intent intent_for(Page page) override {
    return pages_.admit(page) ? inner_->intent_for(page) : Intent::read;
  }
  void on_opened(Page page) override {
    if (pages_.admit(page)) inner_->on_opened(page);
  }
  bool keeps_open(Page page) override { return pages_.admit(page) && inner_->keeps_open(page); }
  void on_released(Page page, bool changed, bool compared) override {
    if (pages_.admit(page)) inner_->on_released(page, changed, compared);
  }
  bool pushes(Page page, std::size_t bytes, std::size_t readers) override {
    return pages_.admit(page) && inner_->pushes(page, bytes, readers);
  }
  void on_diff(Page page, std::size_t bytes) override {
    if (pages_.admit(page)) inner_->on_diff(page, bytes);
  }
  bool lets_copy_lapse(Page page, bool is_scattered, std::uint32_t digest) override {
    return pages_.admit(page) && inner_->lets_copy_lapse(page, is_scattered, digest);
  }
  bool gives_home_away(Page page, NodeId writer) override {
    return pages_.admit(page) && inner_->gives_home_away(page, writer);
  }
  void on_lent(Page page) override {
    if (pages_.admit(page)) inner_->on_lent(page);
  }
  void on_loan_ended(Page page, LoanEnd cause) override {
    if (pages_.admit(page)) inner_->on_loan_ended(page, cause);
  }
  bool wants_home(Page page) override { return pages_.admit(page) && inner_->wants_home(page); }
  void on_interval() override { inner_->on_interval(); }
  void on_acquire(bool at_barrier) override { inner_->on_acquire(at_barrier); }
  void on_notice(Page page, bool invalidated) override {
    if (pages_.admit(page)) inner_->on_notice(page, invalidated);
  }
  bool wants_updates(Page page, NodeId writer) override {
    return pages_.admit(page) && inner_->wants_updates(page, writer);
  }
  Verdict on_update(Page page, std::size_t bytes) override {
    return pages_.admit(page) ? inner_->on_update(page, bytes) : Verdict::keep;
  }
  void on_refetched(Page page, bool rewritten) override {
    if (pages_.admit(page)) inner_->on_refetched(page, rewritten);
  }
  void on_updates_overflowed(Page page) override {
    if (pages_.admit(page)) inner_->on_updates_overflowed(page);
  }
  void on_barrier(std::uint64_t name) override { inner_->on_barrier(name); }
  bool after_barrier(Plan& plan) override { return inner_->after_barrier(plan); }
  void on_loaded(Page page) override {
    if (pages_.admit(page)) inner_->on_loaded(page);
  }
  void choose_victims(std::size_t wanted, Plan& victims) override {
    inner_->choose_victims(wanted, victims);
  }
  void on_evicted(Page page) override {
    if (pages_.admit(page)) inner_->on_evicted(page);
  }

 private:
  const GuardedPages& pages_;
  std::unique_ptr<Policy> inner_;
};

/// The user's policy, with all that it refers to.
struct Loaded {
  Loaded(const PolicyEntry& entry, const PageView& real_pages, const Tuning& tuning,
         Options& options, Counters& counters, NodeId self, std::size_t nodes)
      : pages(real_pages, counters.named("policy_advice_ignored")),
        standard(pages, make_default_policy(real_pages, tuning)),
        services{pages, standard, options, counters, self, nodes},
        policy(entry.make(services)) {}

  GuardedPages pages;
  GuardedStandard standard;
  PolicyServices services;
  std::unique_ptr<Policy> policy;
};

/// The user's policy as the protocol sees it. An answer that has no wrong values is passed on.
class Guard final : public Amendment {
 public:
  explicit Guard(std::unique_ptr<Loaded> loaded)
      : Amendment(
            {loaded->pages, *loaded->policy, loaded->services.options, loaded->services.counters}),
        loaded_(std::move(loaded)) {}

  std::uint32_t claim(Page page, Access wanted) override {
    const std::uint32_t count = Amendment::claim(page, wanted);
    return pages().admit(count >= 1 && count <= max_read_ahead) ? count : 1;
  }

  void on_fault(Page page, Access wanted, Plan& plan) override {
    Amendment::on_fault(page, wanted, advice_);
    take_advice(plan);
  }

  Intent intent_for(Page page) override {
    const Intent intent = Amendment::intent_for(page);
    return pages().admit(intent <= Intent::borrow_hidden) ? intent : Intent::read;
  }

  Verdict on_update(Page page, std::size_t bytes) override {
    const Verdict verdict = Amendment::on_update(page, bytes);
    return pages().admit(verdict <= Verdict::stop) ? verdict : Verdict::keep;
  }

  bool after_barrier(Plan& plan) override {
    const bool again =
        Amendment::after_barrier(advice_) && pages().admit(++plans_ < most_plans_after_barrier);
    take_advice(plan);
    if (!again) plans_ = 0;
    return again;
  }

  void choose_victims(std::size_t wanted, Plan& victims) override {
    Amendment::choose_victims(wanted, advice_);
    take_advice(victims);
  }

 private:
  const GuardedPages& pages() const { return loaded_->pages; }

  void take_advice(Plan& plan) {
    for (const auto [page, intent] : advice_.steps()) {
      if (pages().admit(pages().exists(page) && intent <= Intent::borrow_hidden && !plan.full())) {
        plan.add(page, intent);
      }
    }
    advice_.clear();
  }

  std::unique_ptr<Loaded> loaded_;
  /// A plan of its own, so that the policy cannot take out the step for the page that faulted.
  Plan advice_;
  unsigned plans_ = 0;
};

}  // namespace
}  // namespace edgedsm::policy

namespace edgedsm {

std::unique_ptr<Policy> make_guarded_policy(const PolicyEntry& entry, const PageView& pages,
                                            const Tuning& tuning, Options& options,
                                            Counters& counters, NodeId self, std::size_t nodes) {
  return std::make_unique<policy::Guard>(
      std::make_unique<policy::Loaded>(entry, pages, tuning, options, counters, self, nodes));
}

}  // namespace edgedsm
