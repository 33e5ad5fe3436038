// Giving away the homes of pages that many nodes write, so that no one node serves them all.
#pragma once

#include "coherence/lrc/fetches.hpp"

namespace edgedsm::lrc {

/// After a barrier's acquire, any valid copy holds all that its home holds. So the home offers the
/// page to one other node, which fetches it if need be, and takes it over as a lone writer would.
class Spreading {
 public:
  Spreading(Tables& tables, Migration& migration, Fetches& fetches);

  /// Collective, while the program is stopped and straight after the lone writers' pages have
  /// moved.
  void spread(Rendezvous& nodes);

 private:
  void offer();
  void accept();

  Tables& tables_;
  Messenger& messenger_ = tables_.messenger;
  PageStates& pages_ = tables_.pages;
  Migration& migration_;
  Fetches& fetches_;
  /// The pages that have been offered to this node. It needs the tables' mutex.
  LazyArray<Page> offered_{pages_.count()};
  std::size_t offered_count_ = 0;
};

}  // namespace edgedsm::lrc
