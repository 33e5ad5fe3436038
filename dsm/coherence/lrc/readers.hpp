// The writer's side of updates: who wants this node's diffs of each page.
#pragma once

#include "coherence/lrc/page_table.hpp"
#include "coherence/lrc/timestamp.hpp"

namespace edgedsm::lrc {

/// Asks a writer to start or to stop sending updates of a page.
struct Watch {
  static constexpr Kind kind = Kind::watch;
  Page page;
  std::uint32_t wanted;
};

/// Followed by the diff.
struct Update {
  static constexpr Kind kind = Kind::update;
  /// Of the notice that it stands in for.
  Position position;
  /// `Stamps::order` of its interval.
  std::uint64_t order;
  Page page;
  NodeId home;
  std::uint16_t unused = 0;
};

/// Every call but `push` needs the tables' mutex.
class Readers {
 public:
  Readers(Messenger& messenger, PageStates& pages, Mutex& mutex);

  /// The nodes that may be sent an update of the page. Updates are applied in the order of their
  /// stamps. Where writes race, only the order in which their diffs reach the home is right, so
  /// readers must fetch such a page.
  NodeSet of(Page page) const { return !pages_[page].is_raced ? readers_[page] : NodeSet(); }
  void push(const NodeSet& readers, const Update& update, ConstBytes diff);
  /// Whether each write of the home's needs a notice, even if no peer has fetched the page since
  /// the last one. An update can be older than the copy that it is applied to, and then only the
  /// notices of the later writes bring their bytes back.
  bool needs_every_notice(Page page) const {
    return pages_[page].had_pushed_diff || readers_[page].any();
  }

 private:
  Messenger& messenger_;
  PageStates& pages_;
  /// For each page, the nodes that want this node's diffs as updates.
  PageTable<NodeSet> readers_{pages_.count()};
  Counter& updates_sent_;
  Counter& update_bytes_;
};

}  // namespace edgedsm::lrc
