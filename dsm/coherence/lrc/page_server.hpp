// The home's handlers: it answers misses, and stores diffs.
#pragma once

#include "coherence/lrc/intervals.hpp"
#include "coherence/lrc/loans.hpp"

namespace edgedsm::lrc {

class PageServer {
 public:
  PageServer(Tables& tables, HomeCopies& copies, Intervals& intervals, Loans& loans);

 private:
  /// How a page is served. Values below these are the number of the node that has borrowed it.
  enum Way : std::uint8_t { loan = max_nodes, still, lapsing, open };

  void take_request(NodeId asker, ConstBytes request);
  bool has_room_for(NodeId asker, ConstBytes runs);
  void serve(const Wanted& wanted);
  void send_run(const Wanted& wanted, Way way);
  bool may_send_in_place(PageRun run) const;
  void send_bytes(const Wanted& wanted, bool is_loan, ConstBytes bytes);
  bool is_zero(ConstBytes page) const;
  void land(Page page, ConstBytes diff, bool pushed);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  HomeCopies& copies_;
  Intervals& intervals_;
  Loans& loans_;
  Counter& zero_pages_ = tables_.counter("zero_pages");
};

}  // namespace edgedsm::lrc
