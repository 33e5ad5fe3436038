#include "protocol/lrc/subscriptions.hpp"

#include <algorithm>

namespace edgedsm::lrc {

Subscriptions::Subscriptions(Node& node)
    : node_(node),
      pages_a_peer_(node.settings.carry * 4096 / node.memory.page_bytes()),
      entries_(node.nodes * pages_a_peer_) {}

void Subscriptions::add(NodeId peer, Page page, std::uint16_t credit) {
  const std::span<Entry> entries = of(peer);
  auto entry = std::ranges::find(entries, page, &Entry::page);
  if (entry == entries.end()) entry = std::ranges::min_element(entries, {}, &Entry::credit);
  *entry = {page, credit, false};
  node_.pages[page].subscribed = true;
}

void Subscriptions::mark_stale(Page page, NodeId writer) {
  bool any = false;
  for (std::size_t peer = 0; peer < node_.nodes; ++peer) {
    for (Entry& entry : of(node_id(peer))) {
      if (entry.page != page || entry.credit == 0) continue;
      entry.stale |= node_id(peer) != writer;
      any = true;
    }
  }
  node_.pages[page].subscribed = any;
}

}  // namespace edgedsm::lrc
