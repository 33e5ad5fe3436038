// This protocol's part in renewing freed pages: `Protocol::seal` and `forget`.
#pragma once

#include "coherence/lrc/acquirer.hpp"

namespace edgedsm::lrc {

/// Notices are not waited for, since a node acts on them only when it acquires. One from a page's
/// earlier life can at worst invalidate a copy, as long as nobody learns a home from it.
class Sealer {
 public:
  Sealer(Tables& tables, Migration& migration, Parcels& parcels, Acquirer& acquirer, Loans& loans)
      : tables_(tables),
        migration_(migration),
        parcels_(parcels),
        acquirer_(acquirer),
        loans_(loans) {}

  Traffic seal(PageRun run);
  void forget(PageRun run);

 private:
  /// Whatever has been written goes with it, and makes no diff and no notice.
  void drop_copy(Page page);

  Tables& tables_;
  PageStates& pages_ = tables_.pages;
  Migration& migration_;
  Parcels& parcels_;
  Acquirer& acquirer_;
  Loans& loans_;
};

}  // namespace edgedsm::lrc
