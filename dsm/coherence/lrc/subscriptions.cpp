#include "coherence/lrc/subscriptions.hpp"

#include <algorithm>

namespace edgedsm::lrc {

Subscriptions::Subscriptions(std::size_t nodes, PageStates& pages, std::size_t pages_a_peer)
    : nodes_(nodes), pages_a_peer_(pages_a_peer), entries_(nodes * pages_a_peer), pages_(pages) {}

void Subscriptions::add(NodeId peer, Page page, std::uint16_t credit) {
  const std::span<Entry> entries = of(peer);
  auto entry = std::ranges::find(entries, page, &Entry::page);
  if (entry == entries.end()) entry = std::ranges::min_element(entries, {}, &Entry::credit);
  *entry = {page, credit, false};
  pages_[page].subscribed = true;
}

void Subscriptions::forget(PageRun run) {
  for (Entry& entry : entries_) {
    if (contains(run, entry.page)) entry = {};
  }
}

void Subscriptions::mark_stale(Page page, NodeId writer) {
  bool any = false;
  for (std::size_t peer = 0; peer < nodes_; ++peer) {
    for (Entry& entry : of(node_id(peer))) {
      if (entry.page != page || entry.credit == 0) continue;
      entry.stale |= node_id(peer) != writer;
      any = true;
    }
  }
  pages_[page].subscribed = any;
}

}  // namespace edgedsm::lrc
