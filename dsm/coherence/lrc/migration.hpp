// Moving a page's home to the one node that keeps writing it.
#pragma once

#include "coherence/lrc/tables.hpp"

namespace edgedsm::lrc {

/// An epoch runs from one barrier of the whole job to the next. At its end, a node that has written
/// a page in it, and has had no notice for the page since its first such write, holds all that the
/// home holds. Of two writers at least one hears of the other's write after its own first, so at
/// most one node is in that position. It can become the home with no data moved.
class Migration {
 public:
  explicit Migration(Tables& tables);

  // These need the tables' mutex.
  /// This node has sent a diff of the page.
  void wrote(Page page);
  /// Another node has written the page.
  void note_notice(Page page) {
    if (has_claim(page)) pages_[page].claims_home = false;
  }
  /// Another node has written a page of this home's.
  void note_writer(Page page, NodeId writer);
  bool has_claim(Page page) const { return pages_[page].claims_home; }
  /// How many times homes may have moved. No page is in use while nodes differ in it.
  std::uint32_t generation() const { return generation_; }

  // These take it.
  /// Whether this node may have a page to take over. Asked before the barrier's acquire.
  bool has_candidates();
  /// Whether it has enough pages to give away.
  bool has_gifts();
  /// Collective, after the barrier's acquire, if any node had candidates. No fetch is in flight.
  /// Nothing moves if some node has made a notice that the barrier did not spread, and nothing ever
  /// again if one has threads that the barrier does not stop.
  /// Returns whether homes could move.
  bool migrate(Rendezvous& nodes, bool late_notices, bool other_threads);
  /// Collective: each node takes over the pages that it claims, and of which it has a valid copy.
  void move_claimed(Rendezvous& nodes);
  /// Makes these pages the only candidates, and claims them.
  void claim_only(std::span<const Page> pages);
  /// The pages that the policy wants to give away. They are good until the next acquire.
  std::span<Page> take_gifts();
  void begin_epoch();

  /// Where a page goes that is given away. Neighbours stay together, since they travel together.
  NodeId spread_home_of(Page page) const {
    return node_id(index(page) / tables_.tuning.spread_pages % messenger_.nodes());
  }

 private:
  std::size_t take_over(std::size_t& next_candidate);
  void record(NodeId home, PageRun run);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  bool enabled_;
  Counter& pages_migrated_;
  std::uint32_t epoch_ = 1;
  std::uint32_t generation_ = 0;
  LazyArray<Page> candidates_;
  std::size_t candidate_count_ = 0;
  LazyArray<PageRun> moved_runs_;
  LazyArray<Page> gifts_{pages_.count()};
  std::size_t gift_count_ = 0;
};

}  // namespace edgedsm::lrc
