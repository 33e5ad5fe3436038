// Which conditions may have waiters, as far as this node has heard.
#pragma once

#include <vector>

#include "base/bytes.hpp"
#include "base/thread.hpp"
#include "base/tuning.hpp"

namespace edgedsm {

/// A signal need only wake a waiter whose wait happened before it. So each node keeps a summary of
/// its own waits, and every stamp passes on the newest summaries that its sender has. If none of
/// them has a condition, a signal of it needs neither a message nor a release.
class WaitGossip {
 public:
  static constexpr std::size_t most_bytes = 1 + max_nodes * 17;

  WaitGossip(Waiter& waiter, NodeId self, std::size_t nodes)
      : self_(self), mutex_(waiter), summaries_(nodes), stated_(nodes * nodes) {}

  /// Before the waiter lets go of its lock, and after it has woken.
  void begin_wait(std::uintptr_t condition) { count(condition, 1); }
  void end_wait(std::uintptr_t condition) { count(condition, -1); }
  bool may_have_waiters(std::uintptr_t condition) const {
    return (anywhere_.load(std::memory_order_acquire) >> bit_of(condition) & 1) != 0;
  }

  void write(NodeId to, Bytes& room);
  void read(NodeId from, ConstBytes& bytes);

 private:
  struct Summary {
    /// How often it has changed.
    std::uint64_t version = 0;
    /// Conditions share these bits.
    std::uint64_t bits = 0;
  };

  static unsigned bit_of(std::uintptr_t condition) { return condition * 0x9e3779b97f4a7c15 >> 58; }
  void count(std::uintptr_t condition, int change);
  void sum_up();

  NodeId self_;
  Mutex mutex_;
  std::array<int, 64> own_waits_{};
  std::vector<Summary> summaries_;
  /// For each peer, the version of each summary that it has itself sent.
  std::vector<std::uint64_t> stated_;
  std::atomic<std::uint64_t> anywhere_{0};
};

}  // namespace edgedsm
