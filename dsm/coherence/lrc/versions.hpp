// How far each writer's diffs have got at each home, and how far they must have got.
#pragma once

#include <atomic>
#include <bitset>
#include <vector>

#include "coherence/lrc/timestamp.hpp"
#include "net/messenger.hpp"

namespace edgedsm::lrc {

/// A home keeps one version for each writer: the writer's last interval whose diffs it holds.
/// All but `at_home` need the tables' mutex.
class Versions {
 public:
  explicit Versions(Messenger& messenger);

  // The writer's side.
  /// Tells `home` that every diff of this node up to `interval` is before this write.
  void publish(NodeId home, Position interval);
  /// For each home, the last interval published there.
  const Timestamp& published() const { return published_; }

  // The reader's side.
  /// A notice says that `home` will come to hold `writer`'s diffs up to `position`.
  void require(NodeId home, NodeId writer, Position position);
  /// For each writer, the version that `home` must hold before its pages are good.
  const Timestamp& required(NodeId home) const { return required_[index(home)]; }
  /// `home` has been seen to hold these versions.
  void confirm(NodeId home, const Timestamp& held);
  /// The highest that `home` has been seen to hold.
  const Timestamp& seen(NodeId home) const { return seen_[index(home)]; }
  /// Whether that is all that is required of it.
  bool confirmed(NodeId home) const { return !unconfirmed_[index(home)]; }

  /// The versions that this node holds as a home.
  Timestamp at_home() const;

 private:
  Messenger& messenger_;
  std::array<std::atomic<Position>, max_nodes> held_{};
  Timestamp published_;
  std::vector<Timestamp> required_;
  std::vector<Timestamp> seen_;
  std::bitset<max_nodes> unconfirmed_;
};

}  // namespace edgedsm::lrc
