#include "node/peers.hpp"

namespace multiedge {

Peers::Peers(const Context& context, std::vector<Terms> terms)
    : context_(context), terms_(std::move(terms)), peers_(terms_.size()) {}

Peers::~Peers() {
  for_each([&](Peer& peer) {
    if (peer.assembly.buffer != nullptr) {
      context_.pool.release(peer.assembly.buffer, peer.assembly.total);
    }
    context_.pool.destroy(&peer);
  });
}

Peer& Peers::create(NodeId node) {
  return context_.pool.find_or_make(peers_[index(node)], context_, terms(node));
}

void Peers::publish(Peer& peer) {
  const Connection& connection = peer.connection;
  count_incomplete(peer);
  peer.any_failed.store(connection.completions().any_failed(), std::memory_order_relaxed);
  // Release: pairs with the load in `Node::test`, after which the caller reads the results.
  peer.completed.store(connection.completions().completed(), std::memory_order_release);

  const bool has_work = connection.wants_to_transmit();
  if (peer.id == self()) {
    if (has_work) has_local_work = true;
    return;
  }
  if (has_work) transmitting.add(peer.id);
  publish_deadline(peer);
}

void Peers::publish_deadline(Peer& peer) {
  // A published deadline only moves earlier. If it has become too early, the timer fires for
  // nothing once, which is cheaper than resetting it for every frame.
  if (const Time due = peer.connection.deadline(); due < peer.deadline.load()) {
    peer.deadline = due;
    advance_to(deadline, due);
  }
}

void Peers::count_incomplete(Peer& peer) {
  // Whole pages, so that small operations seldom touch the shared counter.
  const std::size_t bytes = peer.connection.incomplete_bytes() / 4096 * 4096;
  if (bytes == peer.counted_bytes) return;
  incomplete_bytes_.fetch_add(bytes - std::exchange(peer.counted_bytes, bytes),
                              std::memory_order_relaxed);
}

}  // namespace multiedge
