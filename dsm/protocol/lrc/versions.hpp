// How far each writer's diffs have got at each home, and how far they must have got.
#pragma once

#include <atomic>
#include <bitset>
#include <span>
#include <vector>

#include "protocol/lrc/page_state.hpp"

namespace edgedsm::lrc {

/// A home keeps one version for each writer: the writer's last interval whose diffs it holds.
/// All but `at_home` and `holds` need the mutex.
class Versions {
 public:
  explicit Versions(Node& node);

  // The writer's side.

  /// Tells `home` that every diff of this node up to `interval` is before this write.
  void publish(NodeId home, Position interval);
  /// For each home, the last interval published there.
  std::span<const Position> published() const { return std::span(published_).first(node_.nodes); }

  // The reader's side.

  /// A notice says that `home` will come to hold `writer`'s diffs up to `position`.
  void require(NodeId home, NodeId writer, Position position);
  /// For each writer, the version that `home` must hold before its pages are good.
  Timestamp required(NodeId home) const;
  /// Whether `home` has been seen to hold all that is required of it.
  bool confirmed(NodeId home) const { return !unconfirmed_[index(home)]; }
  void confirm(NodeId home, const Timestamp& held);
  bool covers(const Timestamp& held, const Timestamp& required) const;

  /// The versions that this node holds as a home.
  Timestamp at_home() const;
  bool holds(const Timestamp& required) const { return covers(at_home(), required); }

 private:
  Node& node_;
  std::array<std::atomic<Position>, max_nodes> held_{};
  Timestamp published_{};
  std::vector<Timestamp> required_;
  std::bitset<max_nodes> unconfirmed_;
};

}  // namespace edgedsm::lrc
