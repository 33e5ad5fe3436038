// The home's handlers: it answers misses, and stores diffs.
#pragma once

#include "coherence/lrc/early_diffs.hpp"
#include "coherence/lrc/intervals.hpp"
#include "coherence/lrc/loans.hpp"

namespace edgedsm::lrc {

class PageServer {
 public:
  PageServer(Tables& tables, HomeCopies& copies, Intervals& intervals, Loans& loans);

 private:
  /// How a page is served. Values below these are the number of the node that has borrowed it.
  enum Way : std::uint8_t { loan = max_nodes, still, lapsing, open };
  using Ways = std::array<std::uint8_t, PageList::capacity>;

  void take_request(NodeId asker, ConstBytes request);
  bool has_room_for(NodeId asker, ConstBytes runs);
  void serve(const Batch& batch);
  /// Needs the pages' locks. Gives a way for each page of the batch, and does not yet protect them.
  Ways choose_ways(const Batch& batch);
  /// Adds the parts that it sends as remote writes to `in_place`.
  void send_run(Wanted wanted, Way way, WantedList& in_place);
  bool may_send_in_place(PageRun run) const;
  void send_bytes(const Wanted& wanted, ConstBytes bytes);
  bool is_zero(ConstBytes page) const;
  void land(const DiffSender::Landing& landing);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  HomeCopies& copies_;
  Intervals& intervals_;
  Loans& loans_;
  EarlyDiffs early_{tables_};
  Counter& zero_pages_ = tables_.counter("zero_pages");
};

}  // namespace edgedsm::lrc
