// The writer's side of updates: who wants this node's diffs of each page.
#pragma once

#include <bitset>

#include "coherence/lrc/page_table.hpp"
#include "coherence/lrc/timestamp.hpp"

namespace edgedsm::lrc {

using NodeSet = std::bitset<max_nodes>;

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

/// Every call needs the mutex.
class Readers {
 public:
  Readers(Messenger& messenger, PageStates& pages);

  /// How many nodes may be sent an update of the page.
  std::size_t count(Page page) const {
    return (marks_[page] & has_readers) != 0 && !is_raced_[page] ? readers_[page].count() : 0;
  }
  /// Updates are applied in the order of their stamps. Where writes race, only the order in which
  /// their diffs reach the home is right, so readers must fetch the page.
  void forbid_updates(Page page) { is_raced_[page] = true; }
  void push(const Update& update, ConstBytes diff);

  /// At the home: a diff has landed that others get as an update.
  void note_pushed_diff(Page page) { marks_[page] |= had_pushed_diff; }
  /// No node has a copy of the page.
  void forget(Page page) {
    if ((marks_[page] & had_pushed_diff) != 0) marks_[page] &= ~had_pushed_diff;
  }
  /// Whether each write of the home's needs a notice, even if no peer has fetched the page since
  /// the last one. An update can be older than the copy that it is applied to, and then only the
  /// notices of the later writes bring their bytes back.
  bool needs_every_notice(Page page) const { return marks_[page] != 0; }

 private:
  static constexpr std::uint8_t has_readers = 1;
  static constexpr std::uint8_t had_pushed_diff = 2;

  Messenger& messenger_;
  Counter& updates_sent_;
  Counter& update_bytes_;
  PageTable<std::uint8_t> marks_;
  PageTable<NodeSet> readers_;
  PageTable<bool> is_raced_;
};

}  // namespace edgedsm::lrc
