// The acquire: collecting every writer's notices up to a timestamp, and acting on them.
#pragma once

#include "coherence/lrc/loans.hpp"
#include "coherence/lrc/parcels.hpp"
#include "coherence/lrc/updates.hpp"

namespace edgedsm::lrc {

/// An acquire first reads all its notices under the tables' mutex, and marks their pages. It then
/// deals with those pages in batches, which idle workers share.
class Acquirer {
 public:
  Acquirer(Tables& tables, HomeCopies& copies, Migration& migration, Intervals& intervals,
           Parcels& parcels, Loans& loans);

  /// It may wait, so the caller must hold no lock.
  void acquire(bool at_barrier);
  /// Needs the tables' mutex. Those that have come are dropped.
  void stop_updates(Page page) {
    updates_.stop(page);
    updates_.forget(page);
  }
  /// No acquire acts on notices while this is held.
  Mutex& acting() { return acting_; }

 private:
  /// Waits for notices up to `goal` that are not here yet. False if there are none such.
  bool gather(const Timestamp& goal, TablesLock& lock);
  void request(const NodeSet& writers, TablesLock& lock);
  void answer(NodeId to, Call* call, Position from);
  /// False if a deposit overwrote some of them meanwhile.
  bool read_notices(const Timestamp& goal);
  void read_notice(NodeId writer, Position position, Notice notice);
  void mark(Page page);
  void mark_invalid(Page page);
  /// Deals with the marked pages. It lets go of the mutex meanwhile.
  void act(TablesLock& lock);
  void act_on(std::span<const Page> pages);
  void invalidate(Page page, PageList& given_back);
  void invalidate_everything(NodeId writer, ConstBytes answer);
  void await_own_diffs(TablesLock& lock);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  NoticeLog& log_ = tables_.log;
  Versions& versions_ = tables_.versions;
  Policy& policy_ = *tables_.policy;
  HomeCopies& copies_;
  Migration& migration_;
  Intervals& intervals_;
  Parcels& parcels_;
  Loans& loans_;
  Counter& invalidations_ = tables_.counter("invalidations");
  Counter& notice_requests_ = tables_.counter("notice_requests");
  Counter& notice_overflows_ = tables_.counter("notice_overflows");

  /// It is held from the reading of notices until their pages have been dealt with, so a second
  /// acquire that finds the notices read does not return too soon.
  Mutex acting_{messenger_.waiter()};
  LazyArray<Page> marked_{pages_.count()};
  std::size_t marked_count_ = 0;
  /// For each other writer, the last notice that has been read. It changes under both mutexes.
  Timestamp applied_{messenger_.nodes()};
  Updates updates_{tables_, applied_};
};

}  // namespace edgedsm::lrc
