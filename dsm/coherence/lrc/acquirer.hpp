// The acquire: collecting every writer's notices up to a timestamp, and acting on them.
#pragma once

#include "coherence/lrc/parcels.hpp"
#include "coherence/lrc/updates.hpp"

namespace edgedsm::lrc {

class Acquirer {
 public:
  Acquirer(const ProtocolParts& parts, PageStates& pages, NoticeLog& log, Stamps& stamps,
           Versions& versions, HomeCopies& copies, Migration& migration,
           Subscriptions& subscriptions, Intervals& intervals, Parcels& parcels, Policy& policy);

  /// Takes the mutex, and may wait.
  void acquire(bool at_barrier);
  /// Needs the mutex. Those that have come are dropped.
  void stop_updates(Page page) {
    updates_.stop(page);
    updates_.forget(page);
  }

 private:
  /// Waits for notices up to `goal` that are not here yet. False if there are none such.
  bool gather(const Timestamp& goal, PageLock& lock);
  void request(const NodeSet& writers, PageLock& lock);
  void answer(NodeId to, Call* call, Position from);
  /// False if a deposit overwrote some of them meanwhile.
  bool apply_notices(const Timestamp& goal);
  void apply(NodeId writer, Position position, Notice notice);
  void invalidate(Page page);
  void invalidate_everything(NodeId writer, ConstBytes answer);
  /// Before the mutex is let go, after any `invalidate`.
  void finish_invalidating();
  void await_own_diffs(PageLock& lock);

  Messenger& messenger_;
  Homes& homes_;
  PageStates& pages_;
  NoticeLog& log_;
  Stamps& stamps_;
  Versions& versions_;
  HomeCopies& copies_;
  Migration& migration_;
  Subscriptions& subscriptions_;
  Intervals& intervals_;
  Parcels& parcels_;
  Policy& policy_;
  Counter& invalidations_;
  Counter& notice_requests_;
  Counter& notice_overflows_;

  /// For each other writer, the last notice that has been acted on.
  Timestamp applied_;
  Updates updates_;
  LazyArray<Page> condemned_;
  std::size_t condemned_count_ = 0;
};

}  // namespace edgedsm::lrc
