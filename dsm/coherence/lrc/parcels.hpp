// Pages that a home sends ahead of a grant, so that the acquirer need not miss on them.
//
// A parcel is the answer to a fetch that nobody has asked for yet: the page, and the versions that
// the home held when it was taken. It counts only if those cover every notice that the acquirer has
// applied and every diff that it has sent. Otherwise it is dropped, and the page is missed as ever.
#pragma once

#include <vector>

#include "coherence/lrc/intervals.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class Parcels {
 public:
  Parcels(const ProtocolParts& parts, PageStates& pages, NoticeLog& log, Versions& versions,
          Migration& migration, Subscriptions& subscriptions, Intervals& intervals, Policy& policy);

  /// Just before a miss: asks the page's home for parcels, if the policy wants any.
  void subscribe(Page page);
  /// Before a stamp goes to `peer`, whose fence keeps it behind them.
  void send(NodeId peer);
  /// Makes invalid pages valid again from the parcels that count, given the notices that have been
  /// `applied`, and drops the rest.
  void unpack(const Timestamp& applied);
  /// Drops those that have come for these pages.
  void forget(PageRun run);

 private:
  struct Slot {
    Page page;
    NodeId home;
    std::uint32_t generation;
    /// The home's versions, with the end of its own log in its own place.
    Timestamp held;
    std::vector<std::byte> bytes;
  };

  void keep(NodeId home, Page page, std::uint32_t generation, ConstBytes body);
  bool counts(const Slot& parcel, const Timestamp& applied) const;
  void restore(const Slot& parcel);

  Messenger& messenger_;
  NodeMemory& memory_;
  PageStates& pages_;
  NoticeLog& log_;
  Versions& versions_;
  Migration& migration_;
  Subscriptions& subscriptions_;
  Intervals& intervals_;
  Policy& policy_;
  Counter& pages_carried_;
  Counter& carried_pages_used_;

  std::vector<std::byte> scratch_;
  std::vector<std::uint64_t> mask_;
  /// The first `waiting_` hold parcels.
  std::vector<Slot> inbox_;
  std::size_t waiting_ = 0;
};

}  // namespace edgedsm::lrc
