// Which of a home's pages its peers want to be sent with their next grants.
#pragma once

#include <span>
#include <vector>

#include "coherence/lrc/page_table.hpp"

namespace edgedsm::lrc {

/// Every call needs the tables' mutex.
class Subscriptions {
 public:
  struct Entry {
    Page page;
    /// How many more times it may be sent. Zero in a free entry.
    std::uint16_t credit;
    /// The peer's copy has had a notice since it was fetched or sent.
    bool stale;
  };

  Subscriptions(std::size_t nodes, PageStates& pages, std::size_t pages_a_peer);

  std::span<Entry> of(NodeId peer) {
    return std::span(entries_).subspan(index(peer) * pages_a_peer_, pages_a_peer_);
  }
  /// If the peer has no entry left, this replaces the one with the least credit.
  void add(NodeId peer, Page page, std::uint16_t credit);
  /// For each notice of a page at this home.
  void note_change(Page page, NodeId writer) {
    if (pages_[page].subscribed) mark_stale(page, writer);
  }
  void forget(PageRun run);

 private:
  void mark_stale(Page page, NodeId writer);

  std::size_t nodes_;
  std::size_t pages_a_peer_;
  std::vector<Entry> entries_;
  PageStates& pages_;
};

}  // namespace edgedsm::lrc
