// A fourth protocol: self-invalidation. There are no write notices. A release sends its diffs home,
// and an acquire waits until they have arrived and then drops every copy that the node has.
#include <algorithm>
#include <array>
#include <cstring>
#include <edgedsm/protocol.hpp>

namespace {

using namespace edgedsm;

/// For each node, a count of its releases.
using Clock = std::array<std::uint64_t, multiedge::max_nodes>;
constexpr multiedge::RegionId arrived_region{first_protocol_id};

class SelfInvalidate final : public Protocol {
 public:
  explicit SelfInvalidate(const ProtocolParts& parts) : node_(parts) {
    node_.options.add(multiedge::Setting::toggle(
        "always", always_, "drop the copies even at an acquire that brings no new release"));
    node_.fabric.add_region(arrived_region, std::as_writable_bytes(std::span(arrived_)), {}, {});
  }

  void fault(Page page, Access wanted) override {
    if (!node_.homes.known(page)) node_.homes.find({page, 1});
    const NodeId home = *node_.homes.known(page);
    std::unique_lock lock(mutex_);
    Copy& copy = copies_[page];
    // Every peer drops its copies unasked, so a home's writes need no tracking.
    if (home == self_) return node_.memory.set_access({page, 1}, Access::write);
    while (!copy.valid) fetch(page, home, lock);
    if (wanted == Access::write && copy.twin == nullptr) copy.twin = node_.diffs.make_twin(page);
    node_.memory.set_access({page, 1}, copy.twin != nullptr ? Access::write : Access::read);
  }

  void release() override {
    const std::scoped_lock lock(mutex_);
    send_diffs();
  }

  std::size_t write_stamp(NodeId /*to*/, Bytes stamp) override {
    const std::scoped_lock lock(mutex_);
    std::memcpy(stamp.data(), heard_.data(), clock_bytes_);
    return clock_bytes_;
  }

  void read_stamp(NodeId /*from*/, ConstBytes stamp) override {
    Clock theirs{};
    std::memcpy(theirs.data(), stamp.data(), stamp.size());
    const std::scoped_lock lock(mutex_);
    raise(heard_, theirs);
  }

  void acquire() override {
    std::unique_lock lock(mutex_);
    Clock goal = heard_;
    goal[index(self_)] = 0;
    if (!always_ && covers(acquired_, goal)) return;
    lock.unlock();
    for (std::size_t home = 0; home < nodes_; ++home) wait_for_diffs(node_id(home), goal);
    lock.lock();
    send_diffs();  // a dirty copy's changes go home first, and come back with the next fetch
    for (const Page page : std::span(held_.data(), std::exchange(held_count_, 0))) {
      node_.memory.set_access({page, 1}, Access::none);
      copies_[page].valid = false;
      dropped_.add();
    }
    ++drops_;
    raise(acquired_, goal);
  }

  Traffic seal(PageRun run) override {
    const std::scoped_lock lock(mutex_);
    node_.memory.set_access(run, Access::none);
    const auto drop_if_freed = [&](Page page) {
      if (!contains(run, page)) return false;
      std::byte* twin = std::exchange(copies_[page].twin, nullptr);
      if (twin != nullptr) node_.diffs.drop_twin(twin);
      copies_[page].valid = false;
      return true;
    };
    held_count_ -=
        std::ranges::remove_if(std::span(held_.data(), held_count_), drop_if_freed).size();
    return Traffic::sent;  // the diffs of an earlier release may still be on their way
  }

  void forget(PageRun /*run*/) override {}  // sealing has left nothing to forget

 private:
  struct Copy {
    std::byte* twin;
    bool valid;
    std::atomic<bool> fetching;
  };

  static bool covers(const Clock& clock, const Clock& goal) {
    return std::ranges::equal(clock, goal, std::greater_equal());
  }
  static void raise(Clock& clock, const Clock& to) {
    std::ranges::transform(clock, to, clock.begin(), std::ranges::max);
  }

  void read(NodeId from, RemoteAddress source, Bytes destination) {
    const Booked waiting(node_.probe, Activity::data);
    const Handle handle = node_.fabric.read(from, source, destination, Flags::none);
    if (node_.waiter.wait(handle) != multiedge::Status::ok) fail("a remote read failed");
  }

  void fetch(Page page, NodeId home, std::unique_lock<Mutex>& lock) {
    Copy& copy = copies_[page];
    const std::uint64_t drops_before = drops_;
    const bool first = !copy.fetching.exchange(true);
    lock.unlock();
    first ? read(home, node_.memory.remote(page), node_.memory.data({page, 1}))
          : node_.waiter.wait_until([&] { return !copy.fetching; });
    lock.lock();
    if (!first) return;
    fetched_.add();
    copy.valid = drops_ == drops_before;  // or else another thread's acquire overtook the fetch
    if (copy.valid) held_[held_count_++] = page;
    copy.fetching = false;
    node_.waiter.wake();
  }

  void send_diffs() {
    DiffSender::Batch diffs(node_.diffs);
    for (const Page page : std::span(held_.data(), held_count_)) {
      std::byte* twin = std::exchange(copies_[page].twin, nullptr);
      if (twin == nullptr) continue;
      node_.memory.set_access({page, 1}, Access::read);  // another worker may be writing it
      diffs.compare(page, twin);
      diffs.send(*node_.homes.known(page));
      node_.diffs.drop_twin(twin);
    }
    diffs.finish();
    // Backward: the count follows its diffs. Forward: later diffs and fetches follow the count.
    const std::uint64_t count = ++heard_[index(self_)];
    for (std::size_t home = 0; home < nodes_; ++home) {
      node_.fabric.write(node_id(home), {arrived_region, index(self_) * sizeof count},
                         std::as_bytes(std::span(&count, 1)), Flags::both_fences | Flags::copy);
    }
  }

  void wait_for_diffs(NodeId home, const Clock& goal) {
    for (Clock arrived{}; !covers(arrived, goal);) {
      read(home, {arrived_region, 0}, std::as_writable_bytes(std::span(arrived).first(nodes_)));
    }
  }

  ProtocolParts node_;
  Mutex mutex_{node_.waiter};
  NodeId self_ = node_.fabric.self();
  std::size_t nodes_ = node_.fabric.nodes();
  std::size_t clock_bytes_ = nodes_ * sizeof(std::uint64_t);
  bool always_ = false;
  Counter& fetched_ = node_.probe.counter("pages_fetched");
  Counter& dropped_ = node_.probe.counter("self_invalidations");
  PageTable<Copy> copies_{node_.memory.pages()};
  LazyArray<Page> held_{node_.memory.pages()};
  std::size_t held_count_ = 0;
  std::uint64_t drops_ = 0;
  Clock heard_{};     // the releases that this node has made or been told of
  Clock acquired_{};  // those that its copies reflect
  Clock arrived_{};   // those whose diffs it holds as a home; peers write and read this
};

}  // namespace

EDGEDSM_PROTOCOL(SelfInvalidate);
