#include "runtime/messenger.hpp"

#include <algorithm>
#include <utility>

#include "runtime/failure.hpp"

namespace edgedsm {
namespace {

using multiedge::Flags;
using multiedge::Status;

struct Reply {
  static constexpr Kind kind = Kind::reply;
  Call* call;
  std::uint64_t value;
};

Flags cause_of(Kind kind) {
  switch (kind) {
    case Kind::fetch_request:
    case Kind::fetch_answer:
    case Kind::subscribe:
    case Kind::parcel:
      return traffic::page;
    case Kind::packed_diffs:
      return traffic::diff;
    case Kind::notices_request:
    case Kind::notices:
      return traffic::notice;
    case Kind::cond_wait:
    case Kind::cond_signal:
      return traffic::lock;
    case Kind::barrier_round:
    case Kind::barrier_arrival:
      return traffic::barrier;
    default:
      return traffic::other;
  }
}

}  // namespace

Messenger::Messenger(multiedge::Endpoint& endpoint)
    : endpoint_(endpoint), self_(endpoint.self()), nodes_(endpoint.nodes()) {
  on_stamped<Reply>([this](NodeId, const Reply& reply) { complete(*reply.call, reply.value); });
  endpoint.on_error([](NodeId peer, Status status) {
    fail_with("an operation on node {} failed: {}", index(peer), multiedge::describe(status));
  });
}

void Messenger::listen(Kind kind, Listener listener, std::size_t head_bytes) {
  Listener& kept = listeners_[static_cast<std::size_t>(kind)] = std::move(listener);
  endpoint_.on_message(static_cast<multiedge::HandlerId>(kind),
                       [&kept, head_bytes](NodeId from, ConstBytes message) {
                         const std::size_t split = std::min(head_bytes, message.size());
                         kept(from, message.first(split), message.subspan(split));
                       });
}

multiedge::Handle Messenger::deliver(NodeId to, Kind kind, ConstBytes head, ConstBytes body,
                                     Flags flags) {
  if (to != self_) {
    return endpoint_.send(to, static_cast<multiedge::HandlerId>(kind), head, body,
                          flags | cause_of(kind));
  }
  listeners_[static_cast<std::size_t>(kind)](self_, head, body);
  return {};
}

void Messenger::deliver_stamped(NodeId to, Kind kind, ConstBytes head, Flags cause) {
  std::array<std::byte, max_stamp_bytes> stamp;
  const std::size_t size = to == self_ ? 0 : protocol_->write_stamp(to, stamp);
  // The fence keeps stamped messages in order, and behind the release that they announce.
  deliver(to, kind, head, std::span(stamp).first(size), Flags::backward_fence | cause);
  if (nodes_ > 1) endpoint_.flush();
}

void Messenger::read_stamp(NodeId from, ConstBytes stamp) {
  if (!stamp.empty()) protocol_->read_stamp(from, stamp);
}

void Messenger::reply(Caller caller, std::uint64_t value) {
  send(caller.node, Reply{caller.call, value});
}

void Messenger::reply_stamped(Caller caller, Flags cause) {
  send_stamped(caller.node, Reply{caller.call, 0}, cause);
}

void Messenger::complete(Call& call, std::uint64_t value) {
  call.value.fetch_add(value, std::memory_order_relaxed);
  // Pairs with Call::done. The call may be gone straight after.
  if (call.pending.fetch_sub(1, std::memory_order_release) == 1) endpoint_.wake();
}

std::uint64_t Messenger::wait(const Call& call) {
  if (!call.done()) endpoint_.wait_until([&] { return call.done(); });
  return call.value.load(std::memory_order_relaxed);
}

void Messenger::wait(multiedge::Handle handle) {
  const Status status = endpoint_.wait(handle);
  if (status == Status::closed) park();
  if (status != Status::ok) {
    fail_with("an operation on node {} failed: {}", index(handle.peer),
              multiedge::describe(status));
  }
}

}  // namespace edgedsm
