// Pages that a home sends ahead of a grant, so that the acquirer need not miss on them.
//
// A parcel is the answer to a fetch that nobody has asked for yet: the page, and the versions that
// the home held when it was taken. It counts only if those cover every notice that the acquirer has
// applied and every diff that it has sent. Otherwise it is dropped, and the page is missed as ever.
#pragma once

#include <vector>

#include "protocol/lrc/intervals.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class Parcels {
 public:
  Parcels(Node& node, NoticeLog& log, Versions& versions, Migration& migration,
          Subscriptions& subscriptions, Intervals& intervals);

  /// Just before the fetch of a page that a lock has only just taken away. If that keeps happening,
  /// asks the page's home for parcels.
  void note_hot_miss(Page page);
  /// Before a stamp goes to `peer`, whose fence keeps it behind them.
  void send(NodeId peer);
  /// Makes invalid pages valid again from the parcels that count, given the notices that have been
  /// `applied`. Returns those pages, opened and in ascending order.
  std::span<const Page> unpack(const Timestamp& applied);
  void discard() { waiting_ = 0; }

 private:
  struct Slot {
    Page page;
    NodeId home;
    std::uint32_t generation;
    /// The home's versions, with the end of its own log in its own place.
    Timestamp held;
    std::vector<std::byte> bytes;
  };
  struct Habit {
    Page page;
    /// What to ask for at the next miss. Zero in a free entry.
    std::uint16_t credit;
  };

  void keep(NodeId home, Page page, std::uint32_t generation, ConstBytes body);
  bool counts(const Slot& parcel, const Timestamp& applied) const;
  void restore(const Slot& parcel);

  Node& node_;
  NoticeLog& log_;
  Versions& versions_;
  Migration& migration_;
  Subscriptions& subscriptions_;
  Intervals& intervals_;
  Counter& pages_carried_;
  Counter& carried_pages_used_;
  /// The latest pages with a hot miss.
  std::vector<Habit> habits_;
  std::size_t next_habit_ = 0;
  std::vector<std::byte> outgoing_;
  /// The first `waiting_` hold parcels.
  std::vector<Slot> inbox_;
  std::size_t waiting_ = 0;
  std::vector<Page> restored_;
};

}  // namespace edgedsm::lrc
