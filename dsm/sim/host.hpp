// The simulated `Fabric` and `Waiter`: the transport's own node on the modelled network, driven by
// fibers as real threads drive it.
#pragma once

#include "base/failure.hpp"
#include "sim/scenario.hpp"

namespace edgedsm::simulated {

class Host final : public Fabric, public Waiter {
 public:
  Host(const Scenario& scenario, multiedge::Simulation& simulation, Fibers& fibers, NodeId self);

  /// Frames may have come.
  void rouse_for_frames();
  /// Ends the service fibers, once they are idle.
  void stop();

  NodeId self() const override { return self_; }
  std::size_t nodes() const override { return node_.peers().size(); }
  void add_region(multiedge::RegionId id, Bytes memory, ReadHook before_read,
                  ReadHook after_read) override;
  void on_message(multiedge::HandlerId id,
                  std::function<void(NodeId, ConstBytes)> handler) override {
    services_.handlers.at(static_cast<std::size_t>(id)) = std::move(handler);
  }
  void on_lock(multiedge::LockEvents events) override { services_.lock_events = std::move(events); }
  void on_alarm(std::function<void()> handler) override { services_.alarm = std::move(handler); }

  Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags) override {
    return issue([&] { return node_.write(peer, target, source, flags); });
  }
  Handle write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                       std::span<const multiedge::Piece> pieces, Flags flags) override {
    return issue([&] { return node_.write_scatter(peer, target, source, pieces, flags); });
  }
  Handle write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                      std::span<const std::uint64_t> mask, Flags flags) override {
    return issue([&] { return node_.write_masked(peer, target, source, mask, flags); });
  }
  Handle read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags) override {
    return issue([&] {
      return node_.read(peer, {staging_of(source.region), source.offset}, destination, flags);
    });
  }
  Handle send(NodeId peer, multiedge::HandlerId handler, ConstBytes head, ConstBytes body,
              Flags flags) override {
    return issue([&] { return node_.send(peer, handler, head, body, flags); });
  }
  Handle request_lock(multiedge::LockId lock, Flags flags) override {
    return issue([&] { return node_.request_lock(lock, flags); });
  }
  Handle pass_lock(multiedge::LockId lock, ConstBytes payload, Flags flags) override {
    return issue([&] { return node_.pass_lock(lock, payload, flags); });
  }
  bool withdraw_lock(std::uint64_t key, NodeId holder) override {
    return node_.locks().withdraw(key, holder);
  }
  bool drop_lock(multiedge::LockId lock) override { return node_.locks().drop(lock); }
  void set_alarm(Duration from_now) override;
  multiedge::Status test(Handle handle) override { return node_.test(handle); }
  void flush() override;
  void glance() override { fibers_.pause(); }
  void throttle() override;
  multiedge::Statistics statistics() const override { return pump_.statistics(); }

  Thread& this_thread() override { return fibers_.current().thread; }
  Duration now() override { return fibers_.now(); }
  void wait_until(multiedge::Predicate done) override;
  void block(std::string_view what, std::uintptr_t object, multiedge::Predicate done) override;
  multiedge::Status wait(Handle handle) override;
  void wake() override;
  void stall_until(multiedge::Predicate done) override;
  void end_stalls() override;
  void lock(std::mutex& mutex) override;
  void unlock(std::mutex& mutex) override;

 private:
  struct Service {
    Fiber* fiber;
    bool idle;
  };

  /// The transport copies a read's bytes in one step. So reads go to a staging region, which is
  /// filled piece by piece from the real one just before.
  static multiedge::RegionId staging_of(multiedge::RegionId region) {
    return multiedge::RegionId(static_cast<std::uint8_t>(region) + 8);
  }

  Handle issue(const auto& operation) {
    fibers_.pause();
    const Handle handle = operation();
    if (handle.refusal != multiedge::Status::ok) fail(multiedge::describe(handle.refusal));
    if (sends_at_once_) node_.release();
    if (sends_at_once_ || !node_.is_calling_back()) push();
    return handle;
  }
  void push();
  void rouse(Time at);
  void serve(std::size_t number);

  Fibers& fibers_;
  multiedge::SimulatedNetwork& network_;
  multiedge::Services& services_;
  multiedge::Node& node_;
  multiedge::Pump& pump_;
  NodeId self_;
  bool sends_at_once_;
  std::vector<Service> service_;
  bool stopping_ = false;
  std::deque<std::vector<std::byte>> staging_;
  std::vector<Fiber*> waiting_;
  std::vector<Fiber*> stalled_;
  std::vector<std::pair<const std::mutex*, Fiber*>> locking_;
};

}  // namespace edgedsm::simulated
