// A few nodes in one thread, whose messages stay on the wire until a test hands them over.
#pragma once

#include <deque>
#include <map>

#include "coherence/built_in.hpp"
#include "coherence/diffs/encoding.hpp"
#include "coherence/options.hpp"
#include "sync/locks.hpp"

namespace edgedsm::hand_wired {

class PlainMemory final : public NodeMemory {
 public:
  std::size_t page_bytes() const override { return 4096; }
  std::size_t pages() const override { return access_.size(); }
  Bytes data(PageRun run) const override {
    return bytes_.bytes().subspan(index(run.first) * page_bytes(), run.count * page_bytes());
  }
  Access access(Page page) const override { return access_.at(index(page)); }
  void set_access(PageRun run, Access access) override {
    std::fill_n(&access_.at(index(run.first)), run.count, access);
  }
  void populate(PageRun /*run*/) override {}
  void copy_out(Page page, std::byte* copy) override { std::ranges::copy(data({page, 1}), copy); }
  bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) override {
    return comparers().front().compare(data({page, 1}).data(), twin, mask);
  }
  void apply_diff(Page page, ConstBytes diff, bool exclusive) override {
    diff::apply(diff, data({page, 1}).data(), exclusive);
  }
  void install(PageRun run, ConstBytes bytes, Access access) override {
    discard(run);
    std::ranges::copy(bytes, data(run).begin());
    set_access(run, access);
  }
  void discard(PageRun run) override { std::ranges::fill(data(run), std::byte{}); }
  bool is_protected() const override { return true; }
  PageRun next_touched(Page from) override { return {from, 0}; }

 private:
  std::array<Access, 4> access_{};
  Reservation bytes_{access_.size() * 4096};
};

/// A message, or a remote write if it has no kind.
struct Frame {
  NodeId from;
  NodeId to;
  std::optional<Kind> kind;
  RemoteAddress target;
  std::vector<std::byte> bytes;
};

/// What lies between the nodes. Each pair's frames arrive in order.
struct Wire {
  std::deque<Frame> frames;
  /// Hands over the oldest frame. False if there is none.
  std::function<bool()> hand_over;
};

/// A node's seams. A wait hands over frames until it has ended.
class Host final : public Fabric, public Waiter, public Probe {
 public:
  Host(Wire& wire, NodeId self, std::size_t nodes) : wire_(wire), self_(self), nodes_(nodes) {}

  void receive(const Frame& frame) {
    if (frame.kind) return handlers_.at(*frame.kind)(frame.from, frame.bytes);
    std::ranges::copy(frame.bytes, &regions_.at(frame.target.region)[frame.target.offset]);
  }

  NodeId self() const override { return self_; }
  std::size_t nodes() const override { return nodes_; }
  void add_region(multiedge::RegionId id, Bytes memory, ReadHook /*before*/,
                  ReadHook /*after*/) override {
    regions_[id] = memory;
  }
  void on_message(multiedge::HandlerId id,
                  std::function<void(NodeId, ConstBytes)> handler) override {
    handlers_[static_cast<Kind>(id)] = std::move(handler);
  }
  Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags /*flags*/) override {
    wire_.frames.push_back({self_, peer, std::nullopt, target, {source.begin(), source.end()}});
    return {};
  }
  Handle send(NodeId peer, multiedge::HandlerId id, ConstBytes head, ConstBytes body,
              Flags /*flags*/) override {
    wire_.frames.push_back(
        {self_, peer, static_cast<Kind>(id), RemoteAddress::at(0), {head.begin(), head.end()}});
    std::ranges::copy(body, std::back_inserter(wire_.frames.back().bytes));
    return {};
  }
  // With no stage on, the layers issue none of these.
  Handle write_scatter(NodeId, RemoteAddress, ConstBytes, std::span<const multiedge::Piece>,
                       Flags) override {
    fail("a scatter write");
  }
  Handle write_masked(NodeId, RemoteAddress, ConstBytes, std::span<const std::uint64_t>,
                      Flags) override {
    fail("a masked write");
  }
  Handle read(NodeId, RemoteAddress, Bytes, Flags) override { fail("a remote read"); }
  Handle request_lock(multiedge::LockId, Flags) override { fail("a queue lock"); }
  Handle pass_lock(multiedge::LockId, ConstBytes, Flags) override { fail("a queue lock"); }
  bool withdraw_lock(std::uint64_t, NodeId) override { fail("a queue lock"); }
  bool drop_lock(multiedge::LockId) override { fail("a queue lock"); }
  void on_lock(multiedge::LockEvents /*events*/) override {}
  void on_alarm(std::function<void()> /*handler*/) override {}
  void set_alarm(Duration /*from_now*/) override {}
  multiedge::Status test(Handle /*handle*/) override { return multiedge::Status::ok; }
  void flush() override {}
  void glance() override {}
  void throttle() override {}
  multiedge::Statistics statistics() const override { return {}; }

  Thread& this_thread() override { return thread_; }
  Duration now() override { return {}; }
  void wait_until(multiedge::Predicate done) override {
    while (!done()) invariant(wire_.hand_over(), "a wait ends");
  }
  void block(std::string_view, std::uintptr_t, multiedge::Predicate done) override {
    wait_until(done);
  }
  multiedge::Status wait(Handle handle) override { return test(handle); }
  void wake() override {}
  void stall_until(multiedge::Predicate done) override {
    invariant(done(), "one thread never stalls");
  }
  void end_stalls() override {}
  void lock(std::mutex& mutex) override { invariant(mutex.try_lock(), "no mutex is taken twice"); }
  void unlock(std::mutex& mutex) override { mutex.unlock(); }

  Counter& counter(std::string_view name) override { return counters_[name]; }
  Activity enter(Activity activity) override { return activity; }
  void resume(Activity /*outer*/) override {}

 private:
  Wire& wire_;
  NodeId self_;
  std::size_t nodes_;
  Thread thread_;
  std::map<multiedge::RegionId, Bytes> regions_;
  std::map<Kind, std::function<void(NodeId, ConstBytes)>> handlers_;
  std::map<std::string_view, Counter> counters_;
};

/// Node 0 is the home of every page.
struct Node {
  Node(Wire& wire, NodeId self, std::size_t nodes, const Settings& settings, const Tuning& tuning,
       const PolicyMaker& make_policy)
      : host(wire, self, nodes),
        messenger(host, host, host, tuning),
        options(settings),
        protocol(make_lrc({host, host, host, memory, directory, diffs, options}, messenger,
                          make_policy)) {
    messenger.use(*protocol);
    const PageRun all{Page{}, static_cast<std::uint32_t>(memory.pages())};
    host.add_region(NodeMemory::region, memory.data(all), {}, {});
    directory.learn(all, NodeId{0});
  }

  /// A byte of page 0, once the program has that access to it.
  std::byte& reach(std::size_t offset, Access wanted) {
    if (memory.access(Page{}) < wanted) protocol->fault(Page{}, wanted);
    return memory.data({Page{}, 1})[offset];
  }
  int load(std::size_t offset) { return static_cast<int>(reach(offset, Access::read)); }
  void store(std::size_t offset, int value) {
    reach(offset, Access::write) = static_cast<std::byte>(value);
  }

  Host host;
  PlainMemory memory;
  Messenger messenger;
  Directory directory{messenger, memory};
  DiffSender diffs{messenger, memory};
  ProtocolOptions options;
  std::unique_ptr<Protocol> protocol;
  Locks locks{messenger};
};

}  // namespace edgedsm::hand_wired
