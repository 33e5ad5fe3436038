// A node's connections, and what threads must know of them without taking their locks.
//
// Lock order: a link's receive side, `Peer::performing`, the caller's own mutexes, the lock table,
// a mutex of writes to all, `Peer::state`, an outbox, the pool. No callback runs under the last
// five.
#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <vector>

#include "core/connection.hpp"

namespace multiedge {

/// A set of nodes that any thread may add to or empty.
class NodeSet {
 public:
  void add(NodeId node) {
    std::atomic<std::uint64_t>& word = words_[index(node) / 64];
    const std::uint64_t bit = std::uint64_t{1} << (index(node) % 64);
    if ((word.load() & bit) == 0) word |= bit;
  }
  bool empty() const { return (words_[0] | words_[1] | words_[2] | words_[3]) == 0; }
  void take_each(const auto& visit) {
    for (std::size_t i = 0; i < words_.size(); ++i) {
      if (words_[i].load() == 0) continue;
      for (std::uint64_t bits = words_[i].exchange(0); bits != 0; bits &= bits - 1) {
        visit(node_id(i * 64 + std::countr_zero(bits)));
      }
    }
  }

 private:
  std::array<std::atomic<std::uint64_t>, max_nodes / 64> words_{};
};

/// A message whose parts are still coming.
struct Assembly {
  std::byte* buffer = nullptr;
  std::uint32_t filled = 0;
  std::uint32_t total = 0;
};

struct Peer {
  Peer(const Context& context, const Terms& terms) : id(terms.peer), connection(context, terms) {}

  const NodeId id;

  /// Held while this peer's operations are performed, so its callbacks run one at a time.
  std::mutex performing;
  Assembly assembly;

  /// Held briefly, and never across a system call that sends.
  std::mutex state;
  Connection connection;
  std::size_t counted_bytes = 0;  ///< its share of `Peers::incomplete_bytes`

  // Copies of the connection's state.
  std::atomic<std::uint64_t> completed = 0;
  std::atomic<bool> any_failed = false;
  std::atomic<Time> deadline = never;

  /// The last operation that `test` found pending.
  std::atomic<std::uint64_t> tested = 0;
};

class Peers {
 public:
  /// `terms` has an entry for every node, this one included.
  Peers(const Context& context, std::vector<Terms> terms);
  ~Peers();
  Peers(const Peers&) = delete;
  Peers& operator=(const Peers&) = delete;

  NodeId self() const { return terms_[0].self; }
  std::size_t size() const { return terms_.size(); }
  const Terms& terms(NodeId node) const { return terms_[index(node)]; }
  /// A connection takes no memory until it is used.
  Peer& operator[](NodeId node) {
    Peer* peer = find(node);
    return peer != nullptr ? *peer : create(node);
  }
  Peer* find(NodeId node) const { return peers_[index(node)].load(); }
  void for_each(const auto& visit) const {
    for (const auto& slot : peers_) {
      if (Peer* peer = slot.load()) visit(*peer);
    }
  }

  /// Calls `change` on the peer's connection, and makes the consequences known.
  void update(Peer& peer, const auto& change) {
    const std::lock_guard lock(peer.state);
    change(peer.connection);
    publish(peer);
  }
  /// As `Connection::tell`.
  void tell(NodeId node, wire::Verb verb, RemoteAddress at, ConstBytes head, ConstBytes body = {},
            Flags flags = Flags::none) {
    update((*this)[node], [&](Connection& to) { to.tell(verb, at, head, body, flags); });
  }
  /// These need `peer.state`.
  void publish(Peer& peer);
  void publish_deadline(Peer& peer);
  void count_incomplete(Peer& peer);

  std::size_t incomplete_bytes() const { return incomplete_bytes_.load(std::memory_order_relaxed); }

  NodeSet transmitting;  ///< have frames that may go
  NodeSet urgent;        ///< of those, or of the next, have a fenced operation
  NodeSet unreleased;    ///< have operations that wait for more
  NodeSet tested;        ///< have a new `Peer::tested`
  std::atomic<bool> has_local_work = false;
  /// No later than the earliest of the peers' deadlines.
  std::atomic<Time> deadline = never;

 private:
  Peer& create(NodeId node);

  const Context& context_;
  const std::vector<Terms> terms_;
  std::vector<std::atomic<Peer*>> peers_;
  std::atomic<std::size_t> incomplete_bytes_ = 0;
};

}  // namespace multiedge
