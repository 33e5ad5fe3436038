// Pages that a home sends ahead of a grant, so that the acquirer need not miss on them.
//
// A parcel is the answer to a fetch that nobody has asked for yet: the page, and the versions that
// the home held when it was taken. It counts only if those cover every notice that the acquirer has
// applied and every diff that it has sent. Otherwise it is dropped, and the page is missed as ever.
#pragma once

#include <vector>

#include "coherence/lrc/intervals.hpp"

namespace edgedsm::lrc {

class Parcels {
 public:
  Parcels(Tables& tables, HomeCopies& copies, Migration& migration, Intervals& intervals);

  /// Just before a miss, asks the page's home for parcels if the policy wants any. It needs the
  /// tables' mutex.
  void subscribe(Page page);
  /// Comes before a stamp goes to `peer`, whose fence keeps it behind them. It needs no lock.
  void send(NodeId peer);

  // The rest belongs to the one acquire that is acting on its notices.
  /// Takes the parcels that have come, and visits their pages.
  void take_waiting(const auto& visit) {
    if (waiting_ == 0 && taken_count_ == 0) return;
    const std::scoped_lock lock(inbox_mutex_);
    std::swap(inbox_, taken_);
    taken_count_ = waiting_.exchange(0);
    for (const Slot& parcel : std::span(taken_).first(taken_count_)) visit(parcel.page);
  }
  /// Makes those of the locked pages valid again that are invalid and have a parcel that counts,
  /// given the notices that have been `applied`.
  void unpack(std::span<const Page> pages, const Timestamp& applied);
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

  void send(NodeId peer, Page page);
  void keep(NodeId home, Page page, std::uint32_t generation, ConstBytes body);
  bool counts(const Slot& parcel, const Timestamp& applied) const;
  void restore(const Slot& parcel);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  Versions& versions_ = tables_.versions;
  HomeCopies& copies_;
  Migration& migration_;
  Intervals& intervals_;
  Counter& pages_carried_ = tables_.counter("pages_carried");
  Counter& carried_pages_used_ = tables_.counter("carried_pages_used");

  /// It comes after the pages' locks.
  Mutex scratch_mutex_{messenger_.waiter()};
  std::vector<std::byte> scratch_;
  std::vector<std::uint64_t> mask_;
  /// It comes last of all.
  Mutex inbox_mutex_{messenger_.waiter()};
  /// The first `waiting_` hold parcels.
  std::vector<Slot> inbox_;
  std::atomic<std::size_t> waiting_{0};
  std::vector<Slot> taken_;
  std::size_t taken_count_ = 0;
};

}  // namespace edgedsm::lrc
