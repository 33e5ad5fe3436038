#include "protocol/lrc/versions.hpp"

#include <algorithm>
#include <functional>

namespace edgedsm::lrc {

using multiedge::Flags;

Versions::Versions(Node& node) : node_(node), required_(node.nodes) {
  node.endpoint.add_region(versions_region, std::as_writable_bytes(std::span(held_)));
}

void Versions::publish(NodeId home, Position interval) {
  published_[index(home)] = interval;
  // Backward: the version must follow its diffs. Forward: the next interval's diff must not
  // overtake a resent one, and this node's next fetch must include its own writes.
  constexpr Flags version_fences = Flags::backward_fence | Flags::forward_fence;
  node_.endpoint.write(home, {versions_region, index(node_.self) * sizeof(Position)},
                       bytes_of(interval),
                       version_fences | Flags::copy | Flags::more | traffic::diff);
}

void Versions::require(NodeId home, NodeId writer, Position position) {
  Position& required = required_[index(home)][index(writer)];
  if (writer == home || position <= required) return;
  required = position;
  unconfirmed_[index(home)] = true;
}

Timestamp Versions::required(NodeId home) const { return required_[index(home)]; }

void Versions::confirm(NodeId home, const Timestamp& held) {
  if (covers(held, required_[index(home)])) unconfirmed_[index(home)] = false;
}

bool Versions::covers(const Timestamp& held, const Timestamp& required) const {
  return std::equal(held.begin(), held.begin() + node_.nodes, required.begin(),
                    std::greater_equal());
}

Timestamp Versions::at_home() const {
  Timestamp held;
  for (std::size_t writer = 0; writer < node_.nodes; ++writer) {
    // Pairs with the transport's store, which follows the diffs.
    held[writer] = held_[writer].load(std::memory_order_acquire);
  }
  return held;
}

}  // namespace edgedsm::lrc
