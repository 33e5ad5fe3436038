// Issuing operations, and asking how they ended.
#include "node/node.hpp"

namespace multiedge {
namespace {

/// Full frames that gather behind `Flags::more` before they are sent anyway.
constexpr std::uint64_t gathered_frames = 32;

/// Incomplete operations that are enough to keep several links' windows full.
constexpr std::size_t ample_bytes = std::size_t{8} << 20;

bool wraps(RemoteAddress at, std::uint64_t bytes) { return at.offset + bytes < at.offset; }

}  // namespace

bool Node::may_queue(std::size_t bytes) const {
  return context_.pool.admits(bytes) || services_.allows_overshoot || is_calling_back();
}

template <class Pack>
Handle Node::issue(NodeId to, Flags flags, std::size_t queue_bytes, const Pack& pack) {
  if (index(to) >= peers_.size()) return {to, Status::bad_argument};
  if (!may_queue(queue_bytes)) return {to, Status::out_of_memory};
  Peer& peer = peers_[to];
  std::unique_lock lock(peer.state);
  Connection& connection = peer.connection;
  if (connection.refusal() != Status::ok) return {to, connection.refusal()};
  if (refusing_) return {to, Status::closed};

  const std::uint64_t batches = connection.unsent_frames() / gathered_frames;
  const std::uint64_t operation = connection.issue(flags, pack);
  if (has(flags, Flags::both_fences) && peers_.size() > 2) peers_.urgent.add(to);
  // `Flags::more` is ignored in a callback: nothing is sent until the received batch has been
  // performed, so its operations share frames anyway.
  if (!has(flags, Flags::more) || is_calling_back()) {
    connection.release();
    peers_.publish(peer);
    lock.unlock();
    // This operation may tell its peer of earlier ones to other nodes, and the peer may then wait
    // for their effect. Whoever issued those need not come back to flush them.
    release();
  } else {
    peers_.unreleased.add(to);
    peers_.count_incomplete(peer);
    if (connection.unsent_frames() / gathered_frames != batches) peers_.publish(peer);
  }
  return {to, Status::ok, operation};
}

std::size_t Node::queue_bytes(std::size_t payload_bytes, bool copied) const {
  if (payload_bytes < wire::min_frame_limit / 2) return payload_bytes;
  const std::size_t frame_bytes = context_.tuning.frame_bytes;
  const std::size_t frames =
      payload_bytes / (frame_bytes - sizeof(wire::Header) - sizeof(wire::Record)) + 1;
  return frames * Pool::rounded(sizeof(QueuedFrame) + (copied ? frame_bytes : 0));
}

Handle Node::write(NodeId peer, RemoteAddress target, ConstBytes source, Flags flags) {
  if (wraps(target, source.size())) return {peer, Status::bad_address};
  const bool copied = has(flags, Flags::copy) || peer == peers_.self();
  return issue(peer, flags, queue_bytes(source.size(), copied),
               [&](Packer& packer) { packer.write(target, source); });
}

Handle Node::write_to_all(RemoteAddress target, ConstBytes source, Flags flags) {
  if (wraps(target, source.size())) return {all_nodes, Status::bad_address};
  if (has(flags, Flags::both_fences | Flags::copy)) return {all_nodes, Status::bad_argument};
  if (refusing_) return {all_nodes, Status::closed};
  if (!may_queue(0)) return {all_nodes, Status::out_of_memory};
  return to_all_.sender.write(target, source, has(flags, Flags::notify));
}

Handle Node::write_scatter(NodeId peer, RemoteAddress target, ConstBytes source,
                           std::span<const Piece> pieces, Flags flags) {
  if (wraps(target, source.size())) return {peer, Status::bad_address};
  std::size_t bytes = 0;
  for (const Piece& piece : pieces) {
    const std::uint64_t end = std::uint64_t{piece.offset} + piece.bytes;
    if (end > source.size() || end > UINT32_MAX) return {peer, Status::bad_argument};
    bytes += sizeof piece + piece.bytes;
  }
  return issue(peer, flags, queue_bytes(bytes, true),
               [&](Packer& packer) { packer.write_scatter(target, source, pieces); });
}

Handle Node::write_masked(NodeId peer, RemoteAddress target, ConstBytes source,
                          std::span<const std::uint64_t> mask, Flags flags) {
  if (wraps(target, source.size())) return {peer, Status::bad_address};
  if (source.size() != mask.size() * wire::mask_block_bytes) return {peer, Status::bad_argument};
  return issue(peer, flags, queue_bytes(source.size() + mask.size_bytes(), true),
               [&](Packer& packer) { packer.write_masked(target, source, mask); });
}

Handle Node::read(NodeId peer, RemoteAddress source, Bytes destination, Flags flags) {
  if (wraps(source, destination.size())) return {peer, Status::bad_address};
  const std::size_t frames = destination.size() / wire::max_read_bytes;
  return issue(peer, flags, frames * Pool::rounded(context_.tuning.frame_bytes),
               [&](Packer& packer) { packer.read(source, destination); });
}

Handle Node::atomic(NodeId peer, wire::Verb verb, RemoteAddress word, wire::Atomic operands,
                    std::uint64_t* old, Flags flags) {
  return issue(peer, flags, 0, [&](Packer& packer) { packer.atomic(verb, word, operands, old); });
}

Handle Node::send(NodeId peer, HandlerId handler, ConstBytes head, ConstBytes body, Flags flags) {
  const std::size_t bytes = head.size() + body.size();
  if (static_cast<std::size_t>(handler) >= max_handlers || bytes > max_message_bytes) {
    return {peer, Status::bad_argument};
  }
  return issue(peer, flags, queue_bytes(bytes, true), [&](Packer& packer) {
    packer.message(wire::Verb::message, static_cast<std::uint8_t>(handler), head, body);
  });
}

Handle Node::request_lock(LockId lock, Flags flags) {
  if (index(lock.manager) >= peers_.size()) return {lock.manager, Status::bad_argument};
  if (!services_.lock_events.granted) return {lock.manager, Status::no_handler};
  return locks_.join(lock, [&] {
    return issue(lock.manager, flags, 0, [&](Packer& packer) { packer.lock_request(lock.key); });
  });
}

Handle Node::pass_lock(LockId lock, ConstBytes payload, Flags flags) {
  if (payload.size() > max_message_bytes) return {lock.manager, Status::bad_argument};
  return locks_.pass(lock, [&](NodeId next) {
    return issue(next, flags, queue_bytes(payload.size(), true), [&](Packer& packer) {
      packer.message(wire::Verb::lock_pass, static_cast<std::uint8_t>(lock.manager),
                     wire::bytes_of(lock.key), payload);
    });
  });
}

Handle Node::sample(NodeId peer, std::uint64_t bytes) {
  return issue(peer, Flags::more, 0, [&](Packer& packer) { packer.sample(bytes); });
}

void Node::release() {
  peers_.unreleased.take_each([&](NodeId node) {
    peers_.update(peers_[node], [](Connection& connection) { connection.release(); });
  });
}

Status Node::test(Handle handle) {
  if (handle.refusal != Status::ok || handle.operation == 0) return handle.refusal;
  if (handle.peer == all_nodes) return to_all_.sender.test(handle.operation);
  Peer* peer = index(handle.peer) < peers_.size() ? peers_.find(handle.peer) : nullptr;
  if (peer == nullptr) return Status::bad_argument;
  if (handle.operation > peer->completed.load(std::memory_order_acquire)) {
    if (handle.operation != peer->tested.load()) {
      peer->tested = handle.operation;
      peers_.tested.add(handle.peer);
    }
    return Status::pending;
  }
  if (!peer->any_failed.load(std::memory_order_relaxed)) return Status::ok;
  const std::lock_guard lock(peer->state);
  return peer->connection.completions().outcome(handle.operation);
}

void Node::hasten() {
  peers_.tested.take_each([&](NodeId node) {
    Peer& peer = peers_[node];
    if (node == peers_.self() || peer.tested <= peer.completed) return;
    peers_.update(peer, [&](Connection& connection) { connection.await(peer.tested); });
  });
}

bool Node::is_fuller_than(std::size_t eighths) const {
  const std::size_t incomplete = peers_.incomplete_bytes();
  // Half of the limit is left for what the sender issues next, and for callbacks and replies.
  const std::size_t share = context_.pool.limit_bytes() / 2;
  if (incomplete > std::min(ample_bytes, share) / 8 * eighths) return true;
  // The pool also holds what no wait would free, such as connections and the table of locks.
  return incomplete != 0 && context_.pool.used_bytes() > share / 8 * eighths;
}

Handle Node::last_issued(NodeId peer) const {
  if (peer == all_nodes) return to_all_.sender.last_issued();
  Peer* found = peers_.find(peer);
  if (found == nullptr) return {peer};
  const std::lock_guard lock(found->state);
  return {peer, Status::ok, found->connection.completions().issued()};
}

Status Node::first_failure(Handle last) const {
  if (last.peer == all_nodes) return to_all_.sender.first_failure(last.operation);
  Peer* peer = peers_.find(last.peer);
  if (peer == nullptr) return Status::ok;
  const std::lock_guard lock(peer->state);
  return peer->connection.completions().first_failure(last.operation);
}

std::string_view describe(Status status) {
  switch (status) {
    case Status::ok:
      return "ok";
    case Status::pending:
      return "pending";
    case Status::bad_address:
      return "the address is misaligned or outside the peer's regions";
    case Status::bad_argument:
      return "an argument is out of range";
    case Status::no_handler:
      return "no handler is registered";
    case Status::out_of_memory:
      return "queued operations would pass --queue-bytes";
    case Status::peer_lost:
      return "the peer does not answer on any link";
    case Status::closed:
      return "the endpoint is closed";
  }
  return "unknown status";
}

}  // namespace multiedge
