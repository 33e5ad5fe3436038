// Home-based lazy release consistency with many writers: `hlrc`, and with its stages on, `genima`.
#include <algorithm>

#include "protocol/lrc/fetcher.hpp"
#include "stats/span.hpp"

namespace edgedsm::lrc {
namespace {

class Lrc final : public Protocol {
 public:
  explicit Lrc(const BuiltInServices& services) : node_(services) {
    migration_.on_home_lost = [this](Page page) {
      if (node_.pages[page].state != State::clean) fail("a home moved while its page was in use");
      invalidation_.will_hold(page);
    };
  }

  void fault(Page page, Access wanted) override {
    std::unique_lock lock(node_.mutex);
    const Stream stream = read_ahead_.observe(page, wanted);
    find_home({page, read_ahead_.claim(stream)}, lock);
    Plan plan;
    read_ahead_.plan(stream, plan);
    if (read_ahead_.is_hot_miss(page)) parcels_.note_hot_miss(page);
    make_valid(page, plan.pages(), lock);
    intervals_.give_access(plan.pages(),
                           wanted == Access::write ? std::optional(page) : std::nullopt);
    read_ahead_.follow(stream);
    if (!intervals_.shed()) return;
    lock.unlock();
    node_.endpoint.flush();
    node_.endpoint.throttle();
  }

  void release() override {
    const TimeAs releasing(Activity::protocol);
    const Span span(Event::release);
    const std::scoped_lock lock(node_.mutex);
    intervals_.release();
  }

  std::size_t write_stamp(NodeId to, Bytes stamp) override {
    const std::scoped_lock lock(node_.mutex);
    parcels_.send(to);
    return stamps_.write(to, stamp);
  }

  void read_stamp(NodeId from, ConstBytes stamp) override {
    const std::scoped_lock lock(node_.mutex);
    stamps_.read(from, stamp);
  }

  void acquire() override { invalidation_.acquire(false); }

  void barrier(Rendezvous& nodes) override {
    release();
    const bool migrate = nodes.meet(nodes.whole_job() && migration_.has_candidates() ? 1 : 0) != 0;
    if (nodes.whole_job()) {
      const std::scoped_lock lock(node_.mutex);
      stamps_.all_know(stamps_.known());
    }
    invalidation_.acquire(true);
    if (migrate) migration_.migrate(nodes);
    if (nodes.whole_job()) migration_.begin_epoch();
  }

  void before_read(PageRun run) override {
    const std::scoped_lock lock(node_.mutex);
    intervals_.track(run);
  }

  void prefetch(PageRun run) override {
    std::unique_lock lock(node_.mutex);
    for (Page first = run.begin(); first != run.end();) {
      const auto left = static_cast<std::uint32_t>(run.end() - first);
      find_home({first, left}, lock);
      Plan plan;
      for (; first != run.end() && plan.pages().size() < Plan::capacity && node_.homes.known(first);
           ++first) {
        plan.add(first);
      }
      for (const Page page : plan.pages()) {
        if (node_.is_home(page) || node_.pages[page].state != State::untracked) continue;
        fetch(page, plan.pages(), lock);
      }
      intervals_.give_access(plan.pages(), std::nullopt);
      intervals_.shed();
    }
    node_.endpoint.flush();
  }

 private:
  void find_home(PageRun claim, std::unique_lock<std::mutex>& lock) {
    if (node_.homes.known(claim.first)) return;
    lock.unlock();
    {
      const TimeAs waiting(Activity::data);
      node_.homes.find(claim);
    }
    lock.lock();
  }

  bool being_fetched(Page page) const {
    return node_.pages[page].state == State::fetching ||
           node_.pages[page].state == State::overtaken;
  }

  void fetch(Page page, std::span<const Page> with, std::unique_lock<std::mutex>& lock) {
    fetcher_.fetch(*node_.homes.known(page), with, lock);
    fetches_ended_.fetch_add(1, std::memory_order_relaxed);
    if (fetch_waiters_ != 0) node_.endpoint.wake();
  }

  void make_valid(Page page, std::span<const Page> with, std::unique_lock<std::mutex>& lock) {
    while (!node_.is_home(page)) {
      if (node_.pages[page].state == State::untracked) {
        fetch(page, with, lock);
        with = {&page, 1};
      } else if (being_fetched(page)) {  // by another thread
        const std::uint64_t seen = fetches_ended_.load(std::memory_order_relaxed);
        const TimeAs waiting(Activity::data);
        ++fetch_waiters_;
        lock.unlock();
        node_.endpoint.wait_until(
            [&] { return fetches_ended_.load(std::memory_order_relaxed) != seen; });
        lock.lock();
        --fetch_waiters_;
      } else {
        return;
      }
    }
  }

  Node node_;
  NoticeLog log_{node_};
  Stamps stamps_{node_, log_};
  Versions versions_{node_};
  Migration migration_{node_};
  Subscriptions subscriptions_{node_};
  Intervals intervals_{node_, log_, versions_, migration_, subscriptions_};
  Parcels parcels_{node_, log_, versions_, migration_, subscriptions_, intervals_};
  ReadAhead read_ahead_{node_};
  Invalidation invalidation_{node_,      log_,        stamps_,        versions_,
                             intervals_, read_ahead_, subscriptions_, parcels_};
  Fetcher fetcher_{node_, versions_, invalidation_, *this};
  std::atomic<std::uint64_t> fetches_ended_{0};
  std::size_t fetch_waiters_ = 0;
};

}  // namespace
}  // namespace edgedsm::lrc

namespace edgedsm {

std::unique_ptr<Protocol> make_lrc(const BuiltInServices& services) {
  return std::make_unique<lrc::Lrc>(services);
}

}  // namespace edgedsm
