// This protocol's part in renewing freed pages: `BuiltInProtocol::seal` and `forget`.
#pragma once

#include "coherence/lrc/acquirer.hpp"

namespace edgedsm::lrc {

/// Notices are not waited for, since a node acts on them only when it acquires. One from a page's
/// earlier life can at worst invalidate a copy, as long as nobody learns a home from it.
///
/// Both calls need the mutex.
class Sealer {
 public:
  Sealer(PageStates& pages, Readers& readers, Migration& migration, Subscriptions& subscriptions,
         Parcels& parcels, Acquirer& acquirer)
      : pages_(pages),
        readers_(readers),
        migration_(migration),
        subscriptions_(subscriptions),
        parcels_(parcels),
        acquirer_(acquirer) {}

  Traffic seal(PageRun run);
  void forget(PageRun run);

 private:
  /// Whatever has been written goes with it, and makes no diff and no notice.
  void drop_copy(Page page);

  PageStates& pages_;
  Readers& readers_;
  Migration& migration_;
  Subscriptions& subscriptions_;
  Parcels& parcels_;
  Acquirer& acquirer_;
};

}  // namespace edgedsm::lrc
