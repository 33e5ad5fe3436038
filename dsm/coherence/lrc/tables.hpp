// What all parts of the protocol share on one node.
#pragma once

#include "coherence/lrc/delegations.hpp"
#include "coherence/lrc/readers.hpp"
#include "coherence/lrc/stamps.hpp"
#include "coherence/lrc/subscriptions.hpp"
#include "coherence/lrc/versions.hpp"

namespace edgedsm::lrc {

/// Work on pages has three steps. A thread locks the pages. It then decides and records what
/// becomes of them, under the one mutex of these tables. It lets go of that mutex to copy, compare,
/// protect and send, and so threads do all the costly work side by side.
///
/// Locks are taken in this order: the mutex of a release or an acquire, the pages' locks, a batch
/// of diffs, the tables' mutex.
struct Tables {
  Tables(const ProtocolParts& parts, Messenger& own_messenger, const PolicyMaker& make_policy)
      : messenger(own_messenger),
        memory(parts.memory),
        homes(parts.homes),
        diffs(parts.diffs),
        pages(parts, own_messenger.room(), self),
        policy(make_policy(pages, tuning)) {}

  Counter& counter(std::string_view name) const { return messenger.probe().counter(name); }
  void note(Page page, std::string_view step) const { messenger.probe().note(page, step); }
  /// Returns once the page may be used, if its home is moving.
  void await_unsealed(Page page) const {
    if (pages.is_spilling(page)) {
      const Booked waiting(messenger.probe(), Activity::data);
      messenger.waiter().wait_until([&] { return !pages.is_spilling(page); });
    }
    if (pages.is_freed(page)) fail("the program has used a block that it had freed");
  }

  Messenger& messenger;
  const Tuning& tuning = messenger.tuning();
  const NodeId self = messenger.self();
  NodeMemory& memory;
  Homes& homes;
  DiffSender& diffs;
  PageStates pages;
  DirectAtomics direct{messenger, pages.count()};
  Delegations delegations{tuning, direct, pages.count()};

  /// While this is not zero, no page is evicted, and so no request is refused for want of room.
  std::atomic<int> eviction_pauses{0};

  /// It guards everything below, and most of each page's record.
  Mutex mutex{messenger.waiter()};
  std::unique_ptr<Policy> policy;
  NoticeLog log{messenger};
  Stamps stamps{messenger, log};
  Versions versions{messenger};
  Readers readers{messenger, pages, mutex};
  Subscriptions subscriptions{messenger.nodes(), pages, tuning.carry_pages};
};

using TablesLock = std::unique_lock<Mutex>;

}  // namespace edgedsm::lrc
