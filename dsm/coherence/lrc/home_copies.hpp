// The home's side of a page that leaves: keeping track of what the copy holds.
//
// A home may spare a page its notice because it equals its twin. That is sound only if every copy
// that a peer has equals the twin too. A copy that is taken from a writable page need not: it can
// catch a word between a change and its undoing. So a copy is taken in one of three ways:
// - from a write-protected page, while no twin can be made;
// - from the twin itself;
// - from a page that has no twin, and so gets a notice whatever it holds in the end.
#pragma once

#include <vector>

#include "coherence/lrc/readers.hpp"
#include "coherence/lrc/versions.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class HomeCopies {
 public:
  HomeCopies(const ProtocolParts& parts, PageStates& pages, Versions& versions, Readers& readers);

  /// Whether a twin that is made of this home page now would tell the truth.
  bool may_twin(Page page) const;
  /// The page may hold bytes that its twin has never had.
  void distrust_twin(Page page);
  /// A notice says that a diff will land on the page, or has.
  void expect_diff(Page page) {
    if (messenger_.tuning().direct_diffs) distrust_twin(page);
  }

  /// Around the transport's copy of these pages, which it makes without the mutex.
  void begin_remote_read(PageRun run);
  void end_remote_read(PageRun run);

  /// Before a copy that is made under the mutex. `settle` the pages next.
  void track(Page page);
  /// The bytes to send for a tracked page. They last until the next call.
  ConstBytes bytes_for_peer(Page page);

 private:
  void land(Page page, ConstBytes diff, bool pushed);

  Messenger& messenger_;
  NodeMemory& memory_;
  PageStates& pages_;
  Versions& versions_;
  Readers& readers_;
  /// Reads from one peer come one at a time, so there is at most one for each.
  std::vector<PageRun> remote_reads_;
  Reservation snapshot_;
};

}  // namespace edgedsm::lrc
