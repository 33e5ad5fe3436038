// Home-based lazy release consistency with many writers: `hlrc`, and with its stages on, `genima`.
#include "coherence/lrc/acquirer.hpp"
#include "coherence/lrc/fetches.hpp"
#include "coherence/lrc/home_atomics.hpp"
#include "coherence/lrc/page_server.hpp"
#include "coherence/lrc/sealer.hpp"

namespace edgedsm::lrc {
namespace {

class Lrc final : public BuiltInProtocol, public CopyView {
 public:
  explicit Lrc(const ProtocolParts& parts)
      : messenger_(parts.messenger),
        homes_(parts.homes),
        pages_(parts),
        policy_(parts.make_policy(pages_, messenger_.tuning())),
        subscriptions_(messenger_.nodes(), pages_.count(), messenger_.tuning().carry_pages),
        copies_(parts, pages_, versions_, readers_),
        migration_(parts, pages_, *policy_),
        intervals_(parts, pages_, log_, stamps_, versions_, copies_, readers_, migration_,
                   subscriptions_, *policy_),
        parcels_(parts, pages_, log_, versions_, migration_, subscriptions_, intervals_, *policy_),
        acquirer_(parts, pages_, log_, stamps_, versions_, copies_, migration_, subscriptions_,
                  intervals_, parcels_, *policy_),
        fetches_(parts, pages_, versions_, intervals_, *policy_),
        atomics_(parts, pages_, versions_, copies_, intervals_, *this) {}

  void fault(Page page, Access wanted) override {
    PageLock lock(pages_);
    if (pages_.is_sealed(page)) fail("the program has used a block that it had freed");
    if (!homes_.known(page)) find_home({page, std::max(policy_->claim(page, wanted), 1U)}, lock);
    Plan plan;
    plan.add(page, wanted == Access::write ? Intent::write : policy_->intent_for(page));
    policy_->on_fault(page, wanted, plan);
    plan.tidy(page_at(pages_.count()));
    if (pages_.state(page) == State::invalid) parcels_.subscribe(page);
    const bool sends = fetches_.bring(page, plan, lock);
    pages_.reveal(page);
    if (wanted == Access::write) intervals_.open_for_write(page);
    intervals_.follow(plan);
    invariant(pages_.allowed(page) >= wanted, "a fault ends with the access that it wants");
    leave(lock, sends);
  }

  void release() override {
    const Booked releasing(messenger_.probe(), Activity::protocol);
    const Span span(messenger_.probe(), Event::release);
    intervals_.release();
  }

  std::size_t write_stamp(NodeId to, Bytes stamp) override {
    const PageLock lock(pages_);
    parcels_.send(to);
    return stamps_.write(to, stamp);
  }

  void read_stamp(NodeId from, ConstBytes stamp) override {
    const PageLock lock(pages_);
    stamps_.read(from, stamp);
  }

  void acquire() override { acquirer_.acquire(false); }

  void barrier(Rendezvous& nodes) override {
    release();
    const Position released = log_.head(messenger_.self());
    const bool migrate = nodes.meet(nodes.whole_job() && migration_.has_candidates() ? 1 : 0) != 0;
    if (nodes.whole_job()) {
      const PageLock lock(pages_);
      stamps_.all_know(stamps_.known());
    }
    acquirer_.acquire(true);
    if (migrate) move_homes(nodes, released);
    if (nodes.whole_job()) migration_.begin_epoch();
    if (messenger_.tuning().background_fetch) fetch_for_next_epoch();
  }

  void before_read(PageRun run) override {
    const PageLock lock(pages_);
    copies_.begin_remote_read(run);
  }

  void after_read(PageRun run) override {
    const PageLock lock(pages_);
    copies_.end_remote_read(run);
  }

  void prefetch(PageRun run) override {
    for (Page first = run.begin(); first != run.end();) {
      PageLock lock(pages_);
      if (!homes_.known(first))
        find_home({first, static_cast<std::uint32_t>(run.end() - first)}, lock);
      Plan plan;
      for (; first != run.end() && !plan.full() && homes_.known(first); ++first) {
        plan.add(first, std::max(policy_->intent_for(first), Intent::read));
      }
      for (const Plan::Step step : plan.steps()) {
        if (pages_.allowed(step.page) != Access::none) continue;
        fetches_.bring(step.page, plan, lock);
        pages_.reveal(step.page);
      }
      intervals_.follow(plan);
      leave(lock, true);
    }
  }

  void expect_races(Page page) override { readers_.forbid_updates(page); }

  AtomicProtocol* atomics() override {
    return messenger_.tuning().home_atomics ? &atomics_ : nullptr;
  }

  const CopyView* copies() const override { return this; }
  void for_each_shared(const std::function<void(Page)>& visit) const override {
    pages_.for_each_met(visit);
  }
  const std::byte* released_bytes(Page page) const override { return pages_.twin(page); }

  Traffic seal(PageRun run) override { return sealer_.seal(run); }
  void forget(PageRun run) override { sealer_.forget(run); }

 private:
  void find_home(PageRun claim, PageLock& lock) {
    lock.unlock();
    {
      const Booked waiting(messenger_.probe(), Activity::data);
      homes_.find(claim);
    }
    lock.lock();
  }

  /// Ends a fault or a prefetch. `sends` says that it has issued operations.
  void leave(PageLock& lock, bool sends) {
    const bool sheds = intervals_.has_too_many();
    lock.unlock();
    if (sheds) intervals_.shed();
    if (sends || sheds) messenger_.fabric().flush();
    if (sheds) messenger_.fabric().throttle();
  }

  /// `released` is the end of this node's log as the barrier has spread it.
  void move_homes(Rendezvous& nodes, Position released) {
    PageLock lock(pages_);
    fetches_.await_all(lock);
    lock.unlock();
    // A thread that is no worker may have written since the barrier's release, and ended.
    const bool other_threads = nodes.other_threads();
    intervals_.release();
    intervals_.freeze(!other_threads);
    migration_.migrate(nodes, log_.head(messenger_.self()) != released, other_threads);
    intervals_.freeze(false);
  }

  void fetch_for_next_epoch() {
    bool sends = false;
    PageLock lock(pages_);
    Plan plan;
    for (bool more = true; more; plan.clear()) {
      more = policy_->after_barrier(plan);
      plan.tidy(page_at(pages_.count()));
      sends |= fetches_.bring_early(plan);
    }
    lock.unlock();
    if (sends) messenger_.fabric().flush();
  }

  Messenger& messenger_;
  Homes& homes_;
  PageStates pages_;
  std::unique_ptr<Policy> policy_;
  NoticeLog log_{messenger_};
  Stamps stamps_{messenger_, log_};
  Versions versions_{messenger_};
  Readers readers_{messenger_, pages_};
  Subscriptions subscriptions_;
  HomeCopies copies_;
  Migration migration_;
  Intervals intervals_;
  Parcels parcels_;
  Acquirer acquirer_;
  Fetches fetches_;
  PageServer server_{messenger_, pages_, versions_, copies_};
  HomeAtomics atomics_;
  Sealer sealer_{pages_, readers_, migration_, subscriptions_, parcels_, acquirer_};
};

}  // namespace
}  // namespace edgedsm::lrc

namespace edgedsm {

std::unique_ptr<BuiltInProtocol> make_lrc(const ProtocolParts& parts) {
  return std::make_unique<lrc::Lrc>(parts);
}

}  // namespace edgedsm
