// The reader's side of updates: a diff that stands in for a notice, so that the copy stays valid.
//
// An update is only ever a saving. Where one is missing, or cannot be shown to be safe, its notice
// invalidates the page as usual. Two rules make one safe:
// - The updates of one byte are applied in the order in which they happened.
// - A later diff of this node's tells the home which ones it follows, since it may get there first.
#pragma once

#include "coherence/lrc/tables.hpp"
#include "coherence/lrc/update_inbox.hpp"

namespace edgedsm::lrc {

/// Every call but `sort_staged` and `apply_staged` needs the tables' mutex. Those that deal with
/// staged updates belong to the one acquire that is acting on its notices.
class Updates {
 public:
  /// `applied` is the acquirer's: the notices that have been acted on.
  Updates(Tables& tables, const Timestamp& applied);

  /// For each page of a notice. True if an update will keep the copy valid.
  bool stage(Page page, NodeId home, NodeId writer, Position position);
  /// Puts them in the order in which they happened, once all notices up to a timestamp are read.
  void sort_staged();
  /// Applies those for these pages, whose locks the caller holds.
  void apply_staged(std::span<const Page> pages);
  void discard_staged();
  /// Notices up to `timestamp` may be acted on in any order, so their updates must not be used.
  void distrust_up_to(const Timestamp& timestamp) { floor_.raise_to(timestamp); }
  /// The page has been invalidated without its notices.
  void forget(Page page) { inbox_.clear(page); }
  /// Asks the page's writers to send no more.
  void stop(Page page);

  std::span<WaitingUpdate*> staged() const { return {staged_.data(), staged_count_}; }

 private:
  void receive(NodeId writer, const Update& update, ConstBytes diff);
  void watch(Page page, NodeId writer, bool wanted);
  void unwatch(Page page, NodeId writer);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  Versions& versions_ = tables_.versions;
  Policy& policy_ = *tables_.policy;
  const Timestamp& applied_;
  Counter& updates_applied_;
  Counter& updates_stopped_;

  /// For each page, the writers that this node has asked for updates.
  PageTable<NodeSet> watched_{pages_.count()};
  UpdateInbox inbox_;
  LazyArray<UpdateInbox::Entry*> staged_;
  std::size_t staged_count_ = 0;
  Timestamp floor_;
};

}  // namespace edgedsm::lrc
