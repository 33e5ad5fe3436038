#include "coherence/lrc/versions.hpp"

namespace edgedsm::lrc {

Versions::Versions(Messenger& messenger)
    : messenger_(messenger),
      published_(messenger.nodes()),
      required_(messenger.nodes(), published_),
      seen_(messenger.nodes(), published_) {
  messenger.fabric().add_region(versions_region, std::as_writable_bytes(std::span(held_)), {}, {});
}

void Versions::publish(NodeId home, Position interval) {
  invariant(interval > published_[home], "a writer's version grows");
  published_[home] = interval;
  // Backward: the version must follow its diffs. Forward: the next interval's diff must not
  // overtake a resent one, and this node's next fetch must include its own writes.
  const Flags version_fences = Flags::backward_fence | Flags::forward_fence;
  messenger_.fabric().write(home, {versions_region, index(messenger_.self()) * sizeof(Position)},
                            bytes_of(interval),
                            version_fences | Flags::copy | Flags::more | traffic::diff);
}

void Versions::require(NodeId home, NodeId writer, Position position) {
  Position& required = required_[index(home)][writer];
  if (writer == home || position <= required) return;
  required = position;
  if (position > seen(home)[writer]) unconfirmed_[index(home)] = true;
}

void Versions::confirm(NodeId home, const Timestamp& held) {
  seen_[index(home)].raise_to(held);
  unconfirmed_[index(home)] = !seen(home).covers(required(home));
}

Timestamp Versions::at_home() const {
  Timestamp held(messenger_.nodes());
  for (std::size_t writer = 0; writer < messenger_.nodes(); ++writer) {
    // Pairs with the transport's store, which follows the diffs.
    held[node_id(writer)] = held_[writer].load(std::memory_order_acquire);
  }
  return held;
}

}  // namespace edgedsm::lrc
