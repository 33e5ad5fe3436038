#include "net/messenger.hpp"

#include <algorithm>
#include <utility>

namespace edgedsm {
namespace {

using multiedge::Status;

struct Reply {
  static constexpr Kind kind = Kind::reply;
  Call* call;
  std::uint64_t value;
};

}  // namespace

Messenger::Messenger(Fabric& fabric, Waiter& waiter, Probe& probe, const Tuning& tuning)
    : fabric_(fabric),
      waiter_(waiter),
      probe_(probe),
      tuning_(tuning),
      self_(fabric.self()),
      nodes_(fabric.nodes()) {
  on_stamped<Reply>([this](NodeId, const Reply& reply) { complete(*reply.call, reply.value); });
  fabric.on_alarm([this] {
    ++alarms_;
    for (const std::function<void()>& handler : alarm_handlers_) handler();
  });
}

bool Messenger::wait_for(Duration time, multiedge::Predicate done) {
  for (const Duration end = waiter_.now() + time; time > Duration::zero() && !done();
       time = end - waiter_.now()) {
    const std::uint64_t seen = alarms_;
    fabric_.set_alarm(time);
    waiter_.wait_long([&] { return alarms_ != seen || done(); });
  }
  return done();
}

void Messenger::listen(Kind kind, Listener listener, std::size_t head_bytes) {
  Listener& kept = listeners_[static_cast<std::size_t>(kind)];
  kept = std::move(listener);
  fabric_.on_message(static_cast<multiedge::HandlerId>(kind),
                     [&kept, head_bytes](NodeId from, ConstBytes message) {
                       const std::size_t split = std::min(head_bytes, message.size());
                       kept(from, message.first(split), message.subspan(split));
                     });
}

Handle Messenger::deliver(NodeId to, Kind kind, ConstBytes head, ConstBytes body, Flags flags) {
  if (to != self_) {
    return fabric_.send(to, static_cast<multiedge::HandlerId>(kind), head, body,
                        flags | cause_of(kind));
  }
  listeners_[static_cast<std::size_t>(kind)](self_, head, body);
  return {};
}

void Messenger::deliver_stamped(NodeId to, Kind kind, ConstBytes head, Flags flags) {
  StampBuffer buffer;
  const Bytes stamp = to == self_ ? Bytes() : write_stamp(to, buffer);
  // The fence keeps stamped messages in order, and behind the release that they announce.
  deliver(to, kind, head, stamp, Flags::backward_fence | flags);
  if (to == self_ && nodes_ > 1) fabric_.flush();
}

Bytes Messenger::write_stamp(NodeId to, Bytes room) {
  std::byte* const start = room.data();
  if (tuning_.fewer_releases) waits_.write(to, room);
  return {start, room.data() + protocol_->write_stamp(to, room.first(max_stamp_bytes))};
}

void Messenger::read_stamp(NodeId from, ConstBytes stamp) {
  if (tuning_.fewer_releases && !stamp.empty()) waits_.read(from, stamp);
  if (!stamp.empty()) protocol_->read_stamp(from, stamp);
}

void Messenger::reply(Caller caller, std::uint64_t value) {
  send(caller.node, Reply{caller.call, value});
}

void Messenger::reply_stamped(Caller caller, Flags cause, std::uint64_t value) {
  send_stamped(caller.node, Reply{caller.call, value}, cause);
}

void Messenger::complete(Call& call, std::uint64_t value) {
  call.value.fetch_add(value, std::memory_order_relaxed);
  // Pairs with Call::done. The call may be gone straight after.
  if (call.pending.fetch_sub(1, std::memory_order_release) == 1) waiter_.wake();
}

std::uint64_t Messenger::wait(const Call& call) {
  if (!call.done()) chores_.help_until([&] { return call.done(); });
  return call.value.load(std::memory_order_relaxed);
}

void Messenger::wait(Handle handle) {
  const Status status = waiter_.wait(handle);
  if (status == Status::closed) park();
  if (status != Status::ok) {
    fail_with("an operation on node {} failed: {}", index(handle.peer),
              multiedge::describe(status));
  }
}

}  // namespace edgedsm
