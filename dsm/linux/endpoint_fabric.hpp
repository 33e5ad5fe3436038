// The real network: `Fabric` on the transport's endpoint.
#pragma once

#include "base/failure.hpp"
#include "edgedsm/fabric.hpp"

namespace edgedsm {

class EndpointFabric final : public Fabric {
 public:
  explicit EndpointFabric(multiedge::Endpoint& endpoint) : endpoint_(endpoint) {
    // The layers issue under mutexes and in callbacks, and call `throttle` where they may wait.
    endpoint.allow_overshoot();
    endpoint.on_error([](NodeId peer, multiedge::Status status) {
      fail_with("an operation on node {} failed: {}", index(peer), multiedge::describe(status));
    });
  }

  NodeId self() const override { return endpoint_.self(); }
  std::size_t nodes() const override { return endpoint_.nodes(); }

  void add_region(multiedge::RegionId id, Bytes memory, ReadHook before_read,
                  ReadHook after_read) override {
    endpoint_.add_region(id, memory, std::move(before_read));
    if (after_read) endpoint_.on_read_done(id, std::move(after_read));
  }
  void on_message(multiedge::HandlerId id,
                  std::function<void(NodeId, ConstBytes)> handler) override {
    endpoint_.on_message(id, std::move(handler));
  }
  void on_lock(multiedge::LockEvents events) override { endpoint_.on_lock(std::move(events)); }
  void on_alarm(std::function<void()> handler) override { endpoint_.on_alarm(std::move(handler)); }

  Handle write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags) override {
    return issued(endpoint_.write(peer, target, source, flags));
  }
  Handle write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                       std::span<const multiedge::Piece> pieces, Flags flags) override {
    return issued(endpoint_.write_scatter(peer, target, source, pieces, flags));
  }
  Handle write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                      std::span<const std::uint64_t> mask, Flags flags) override {
    return issued(endpoint_.write_masked(peer, target, source, mask, flags));
  }
  Handle read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags) override {
    return issued(endpoint_.read(peer, source, destination, flags));
  }
  Handle send(NodeId peer, multiedge::HandlerId handler, ConstBytes head, ConstBytes body,
              Flags flags) override {
    return issued(endpoint_.send(peer, handler, head, body, flags));
  }
  Handle request_lock(multiedge::LockId lock, Flags flags) override {
    return issued(endpoint_.request_lock(lock, flags));
  }
  Handle pass_lock(multiedge::LockId lock, ConstBytes payload, Flags flags) override {
    return issued(endpoint_.pass_lock(lock, payload, flags));
  }
  bool withdraw_lock(std::uint64_t key, NodeId holder) override {
    return endpoint_.withdraw_lock(key, holder);
  }
  bool drop_lock(multiedge::LockId lock) override { return endpoint_.drop_lock(lock); }
  void set_alarm(Duration from_now) override { endpoint_.set_alarm(from_now); }

  multiedge::Status test(Handle handle) override { return endpoint_.test(handle); }
  void flush() override { endpoint_.flush(); }
  void glance() override { endpoint_.glance(); }
  void throttle() override { endpoint_.throttle(); }
  multiedge::Statistics statistics() const override { return endpoint_.statistics(); }

 private:
  /// Most callers drop the handle, so a refusal would be a lost diff. Only the end of the job, or a
  /// lost peer that has been reported already, may refuse an operation.
  static Handle issued(Handle handle) {
    using multiedge::Status;
    if (handle.refusal != Status::ok && handle.refusal != Status::closed &&
        handle.refusal != Status::peer_lost) {
      fail_with("an operation on node {} was refused: {}", index(handle.peer),
                multiedge::describe(handle.refusal));
    }
    return handle;
  }

  multiedge::Endpoint& endpoint_;
};

}  // namespace edgedsm
