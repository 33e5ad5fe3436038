// The home's handlers: it answers misses, and stores diffs.
#pragma once

#include "coherence/lrc/home_copies.hpp"
#include "coherence/lrc/loans.hpp"

namespace edgedsm::lrc {

class PageServer {
 public:
  PageServer(Tables& tables, HomeCopies& copies, Loans& loans);

 private:
  void take_request(NodeId asker, ConstBytes request);
  void serve(const Wanted& wanted);
  /// Sends pages that nobody can write meanwhile.
  void send_still(const Wanted& wanted, bool is_loan);
  bool may_send_in_place(PageRun run) const;
  void send_bytes(const Wanted& wanted, bool is_loan, ConstBytes bytes);
  bool is_zero(ConstBytes page) const;
  void land(Page page, ConstBytes diff, bool pushed);

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  HomeCopies& copies_;
  Loans& loans_;
  Counter& zero_pages_ = tables_.counter("zero_pages");
};

}  // namespace edgedsm::lrc
