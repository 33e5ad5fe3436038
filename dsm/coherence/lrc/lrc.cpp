// Home-based lazy release consistency with many writers: `hlrc`, and with its stages on, `genima`.
#include <ranges>

#include "coherence/lrc/acquirer.hpp"
#include "coherence/lrc/eviction.hpp"
#include "coherence/lrc/fetches.hpp"
#include "coherence/lrc/home_atomics.hpp"
#include "coherence/lrc/page_server.hpp"
#include "coherence/lrc/sealer.hpp"
#include "coherence/lrc/spreading.hpp"

namespace edgedsm::lrc {
namespace {

class Lrc final : public Protocol, private CopyView {
 public:
  Lrc(const ProtocolParts& parts, Messenger& messenger, const PolicyMaker& make_policy)
      : tables_(parts, messenger, make_policy) {}

  void fault(Page page, Access wanted) override {
    tables_.await_unsealed(page);
    TablesLock lock(tables_.mutex);
    if (!pages_.home(page)) {
      const PageRun claim{page, std::max(policy_.claim(page, wanted), 1U)};
      lock.unlock();
      find_home(claim);
      lock.lock();
      // One page alone may be a stack's or a variable's, which should not be the first to go.
      for (const Page own : PageRun{page, claim.count > 1 ? claim.count : 0}) {
        if (index(own) == pages_.count() || pages_.home(own) != tables_.self) break;
        policy_.on_loaded(own);
      }
    }
    Plan plan;
    const Intent least = wanted == Access::write ? Intent::write : Intent::hide;
    plan.add(page, least);
    policy_.on_fault(page, wanted, plan);
    plan.tidy(page_at(pages_.count()));
    plan.set(page, std::max(least, policy_.intent_for(page)));
    if (pages_.state(page) == State::invalid) parcels_.subscribe(page);
    lock.unlock();
    make_usable(page, wanted, plan);
  }

  void release() override {
    const Booked releasing(messenger_.probe(), Activity::protocol);
    const Span span(messenger_.probe(), Event::release);
    intervals_.release();
  }

  // Pages that stay open would be compared again while every other waiter stands still.
  bool release_ahead() override {
    const Booked releasing(messenger_.probe(), Activity::protocol);
    const Span span(messenger_.probe(), Event::release);
    TablesLock lock(tables_.mutex);
    const bool is_large = messenger_.nodes() > 2 &&
                          intervals_.pages_to_release() >= tables_.tuning.large_release_pages;
    lock.unlock();
    intervals_.release(!is_large);
    return is_large;
  }

  std::size_t write_stamp(NodeId to, Bytes stamp) override {
    parcels_.send(to);
    const TablesLock lock(tables_.mutex);
    return tables_.stamps.write(to, stamp);
  }

  void read_stamp(NodeId from, ConstBytes stamp) override {
    const TablesLock lock(tables_.mutex);
    tables_.stamps.read(from, stamp);
  }

  void acquire() override { acquirer_.acquire(false); }

  void barrier(Rendezvous& nodes) override {
    nodes.is_fork() && tables_.tuning.fewer_releases ? fork(nodes) : meet_all(nodes);
    if (tables_.tuning.background_fetch) prepare_epoch();
  }

  void before_read(PageRun run) override { copies_.begin_remote_read(run); }
  void after_read(PageRun run) override { copies_.end_remote_read(run); }

  void prefetch(PageRun run) override {
    for (Page first = run.begin(); first != run.end();) {
      if (!pages_.home(first)) find_home(run_between(first, run.end()));
      Plan plan;
      plan.is_requested = true;
      {
        const TablesLock lock(tables_.mutex);
        for (; first != run.end() && !plan.full() && pages_.home(first); ++first)
          plan.add(first, std::clamp(policy_.intent_for(first), Intent::read, Intent::borrow));
      }
      // The plan may open pages for writing, so it is followed even if none is missing.
      bool followed = false;
      for (const Plan::Step step : plan.steps()) {
        if (pages_.is_sealed(step.page)) continue;
        if (!std::exchange(followed, true) || pages_.access(step.page) == Access::none)
          make_usable(step.page, Access::read, plan);
      }
    }
  }

  void expect_races(Page page) override {
    const TablesLock lock(tables_.mutex);
    pages_[page].is_raced = true;
  }

  Traffic seal(PageRun run) override { return sealer_.seal(run, false); }
  void forget(PageRun run) override { sealer_.forget(run); }

  AtomicProtocol* atomics() override { return tables_.tuning.home_atomics ? &atomics_ : nullptr; }
  CopyView* copies() override { return this; }
  Pager* pager() override { return &eviction_; }

 private:
  void for_each_shared(const std::function<void(Page)>& visit) override {
    const TablesLock lock(tables_.mutex);
    pages_.for_each_met(visit);
  }

  Word word_at(ProgramView::Place place, std::size_t bytes) override {
    const auto [page, offset] = place;
    const PageLock locked(pages_, page);
    Word word{.is_master = at_home(pages_.state(page)) || pages_.state(page) == State::borrowed};
    const Bytes now = std::as_writable_bytes(std::span(&word.now, 1)).first(bytes);
    std::memcpy(now.data(), &tables_.memory.data({page, 1})[offset], bytes);
    if (pages_.is_lent(page)) word.is_master = loans_.lay_over(page, offset, now);
    word.released = word.now;
    if (is_open(pages_.state(page)) && pages_.twin(page) != nullptr)
      std::memcpy(&word.released, pages_.twin(page) + offset, bytes);
    return word;
  }

  void find_home(PageRun claim) {
    const Booked waiting(messenger_.probe(), Activity::data);
    messenger_.room().take(std::min<std::size_t>(claim.count, Plan::capacity));
    tables_.homes.find(claim);
  }

  /// Gives the program that access to `page`, which is one of the plan's, and follows the plan.
  void make_usable(Page page, Access wanted, const Plan& plan) {
    messenger_.room().take(plan.steps().size());
    const bool is_miss = !pages_.is_present(page);
    if (is_miss) fetches_.bring(page, plan);
    if (wanted == Access::write) await_sending(page);
    std::optional<bool> has_too_many;
    while (!(has_too_many = open(page, wanted, plan))) {
      // The page has been taken away again. Two nodes that both kept borrowing it might never get
      // on, so this asks for a copy.
      tables_.await_unsealed(page);
      Plan alone;
      alone.add(page, Intent::read);
      fetches_.bring(page, alone);
    }
    const bool sends = !is_miss && tables_.tuning.background_fetch && fetches_.bring_early(plan);
    if (*has_too_many) intervals_.shed();
    if (sends || *has_too_many) messenger_.fabric().flush();
    if (*has_too_many) messenger_.fabric().throttle();
  }

  void await_sending(Page page) {
    Handle write{};
    if (const PageLock locked(pages_, page); copies_.is_being_sent(page))
      write = pages_[page].sent_in_place;
    if (write.operation != 0) messenger_.wait(write);
  }

  /// Empty if the page is not here. Otherwise it tells whether too many pages are dirty now.
  std::optional<bool> open(Page page, Access wanted, const Plan& plan) {
    const PageLock locked(pages_, plan);
    if (!pages_.is_present(page) || pages_.is_sealed(page)) return std::nullopt;
    PageList twinned;
    TablesLock lock(tables_.mutex);
    if (pages_[page].hidden) pages_[page].hidden = false;
    for (const Plan::Step step : plan.steps()) {
      const bool is_written = step.page == page && wanted == Access::write;
      is_written ? intervals_.open_for_write(page, twinned)
                 : intervals_.open_as_advised(step.page, step.intent, twinned);
    }
    const bool has_too_many = intervals_.has_too_many();
    lock.unlock();
    intervals_.fill_twins(twinned);
    pages_.grant(locked.pages());
    invariant(pages_.allowed(page) >= wanted, "a fault ends with the access that it wants");
    return has_too_many;
  }

  void fork(Rendezvous& nodes) {
    if (tables_.self == NodeId{0}) release();
    nodes.pass_on_fork();
    enter_epoch(nodes);
  }

  void enter_epoch(const Rendezvous& nodes) {
    {
      const TablesLock lock(tables_.mutex);
      if (nodes.whole_job()) tables_.stamps.all_know(tables_.stamps.known());
      policy_.on_barrier(nodes.name());
    }
    acquirer_.acquire(true);
  }

  void meet_all(Rendezvous& nodes) {
    intervals_.allow_lapses(Lapsing::scattered);
    release();
    const Position released = tables_.log.head(tables_.self);
    const std::uint32_t moves = nodes.meet(nodes.whole_job() ? own_moves() : 0);
    if (moves == 0) intervals_.allow_lapses(Lapsing::any);
    enter_epoch(nodes);
    if (moves != 0) move_homes(nodes, released, (moves & has_gifts) != 0);
    if (nodes.whole_job()) migration_.begin_epoch();
  }

  enum Moves : std::uint8_t { has_candidates = 1, has_gifts = 2 };
  std::uint32_t own_moves() {
    return (migration_.has_candidates() ? has_candidates : 0) |
           (migration_.has_gifts() ? has_gifts : 0);
  }

  /// `released` is the end of this node's log as the barrier has spread it.
  void move_homes(Rendezvous& nodes, Position released, bool spreads) {
    intervals_.allow_lapses(Lapsing::none);
    // Another node may still be running a task in the barrier, and that may wait for a lock whose
    // holder needs memory here. So eviction goes on until every node has come this far.
    nodes.meet(0);
    eviction_.pause();
    const std::scoped_lock no_spill(messenger_.spill_lock());
    fetches_.await_all();
    // A thread that is no worker may have written since the barrier's release, and ended.
    const bool other_threads = nodes.other_threads();
    intervals_.release();
    intervals_.freeze(!other_threads);
    const bool late_notices = tables_.log.head(tables_.self) != released;
    if (migration_.migrate(nodes, late_notices, other_threads) && spreads) spreading_.spread(nodes);
    intervals_.freeze(false);
    intervals_.allow_lapses(Lapsing::any);
    eviction_.resume();
  }

  /// The workers wait for the pages here, where the idle ones can help, and take no trap for them.
  void prepare_epoch() {
    bool fetches = false;
    Plan plan;
    for (bool more = true; more; plan.clear()) {
      {
        const TablesLock lock(tables_.mutex);
        more = policy_.after_barrier(plan);
      }
      plan.tidy(page_at(pages_.count()));
      messenger_.room().charge(plan.steps().size());
      if (plan.steps().empty() || messenger_.room().is_short()) continue;
      // A thread that flushes also sends what others have queued. Once the peers' requests are
      // being served, that would hold this node's later requests back, and put them behind all the
      // pages.
      if (fetches_.bring_all(plan) && !std::exchange(fetches, true)) messenger_.fabric().flush();
      open_present(plan);
    }
    if (fetches) fetches_.await_all();
  }

  void open_present(const Plan& plan) {
    Plan present;
    for (const auto [page, intent] : plan.steps()) {
      if (intent >= Intent::write && pages_.is_present(page)) present.add(page, intent);
    }
    const Booked opening(messenger_.probe(), Activity::protocol);
    messenger_.chores().share(present.steps().size(), [&](std::size_t first, std::size_t count) {
      const std::span steps = present.steps().subspan(first, count);
      const PageLock locked(pages_, steps | std::views::transform(&Plan::Step::page));
      PageList twinned;
      TablesLock lock(tables_.mutex);
      for (const auto [page, intent] : steps) intervals_.open_as_advised(page, intent, twinned);
      lock.unlock();
      intervals_.fill_twins(twinned);
      pages_.grant(locked.pages());
    });
  }

  Tables tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  Policy& policy_ = *tables_.policy;
  HomeCopies copies_{tables_};
  Migration migration_{tables_};
  Loans loans_{tables_};
  Intervals intervals_{tables_, copies_, migration_};
  Parcels parcels_{tables_, copies_, migration_, intervals_};
  Acquirer acquirer_{tables_, copies_, migration_, intervals_, parcels_, loans_};
  Fetches fetches_{tables_, intervals_, loans_};
  Spreading spreading_{tables_, migration_, fetches_};
  PageServer server_{tables_, copies_, intervals_, loans_};
  HomeAtomics atomics_{tables_, copies_, intervals_, fetches_, *this};
  Sealer sealer_{tables_, migration_, parcels_, acquirer_, loans_, intervals_};
  Eviction eviction_{tables_, copies_, intervals_, loans_, acquirer_, fetches_, atomics_, sealer_};
};

}  // namespace
}  // namespace edgedsm::lrc

namespace edgedsm {

std::unique_ptr<Protocol> make_lrc(const ProtocolParts& parts, Messenger& messenger,
                                   const PolicyMaker& make_policy) {
  return std::make_unique<lrc::Lrc>(parts, messenger, make_policy);
}

}  // namespace edgedsm
