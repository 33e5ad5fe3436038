// The reader's side of updates: a diff that stands in for a notice, so that the copy stays valid.
//
// An update is only ever a saving. Where one is missing, or cannot be shown to be safe, its notice
// invalidates the page as usual. Two rules make one safe:
// - The updates of one byte are applied in the order in which they happened.
// - The home holds the diff already. Otherwise a later diff of this node's could land before it.
#pragma once

#include "coherence/lrc/update_inbox.hpp"
#include "coherence/lrc/versions.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class Updates {
 public:
  /// `applied` is the acquirer's: the notices that have been acted on.
  Updates(const ProtocolParts& parts, PageStates& pages, Versions& versions, Policy& policy,
          const Timestamp& applied);

  /// Asks the homes of third nodes' updates whether they hold those diffs, if there are any such
  /// before `goal`. Returns whether it let go of the mutex to wait.
  bool confirm_landings(const Timestamp& goal, PageLock& lock);
  /// For each page of a notice. True if an update will keep the copy valid.
  bool stage(Page page, NodeId home, NodeId writer, Position position);
  /// Applies what has been staged, once all the notices up to a timestamp have been acted on.
  void apply_staged();
  /// Notices up to `timestamp` may be acted on in any order, so their updates must not be used.
  void distrust_up_to(const Timestamp& timestamp) { floor_.raise_to(timestamp); }
  /// The page has been invalidated without its notices.
  void forget(Page page) { inbox_.clear(page); }
  /// Asks the page's writers to send no more.
  void stop(Page page);

  /// Discards what has been staged, and visits its pages, which must be invalidated.
  template <class Visit>
  void abandon_staged(Visit visit) {
    for (UpdateInbox::Entry* entry : std::span(staged_.data(), std::exchange(staged_count_, 0))) {
      visit(entry->update.page);
      inbox_.discard(entry);
    }
  }

 private:
  void receive(NodeId writer, const Update& update, ConstBytes diff);
  void watch(Page page, NodeId writer, bool wanted);

  Messenger& messenger_;
  NodeMemory& memory_;
  PageStates& pages_;
  Versions& versions_;
  Policy& policy_;
  const Timestamp& applied_;
  Counter& updates_applied_;
  Counter& updates_stopped_;

  /// The writers that have been asked for updates of each page.
  PageTable<NodeSet> watched_;
  UpdateInbox inbox_;
  LazyArray<UpdateInbox::Entry*> staged_;
  std::size_t staged_count_ = 0;
  Timestamp floor_;
  /// For each home and each other writer, the last update that has come.
  std::vector<Timestamp> arrived_;
};

}  // namespace edgedsm::lrc
