// This protocol's part in renewing freed pages and in moving spilled ones.
#pragma once

#include "coherence/lrc/acquirer.hpp"

namespace edgedsm::lrc {

/// Notices are not waited for, since a node acts on them only when it acquires. One from a page's
/// earlier life can at worst invalidate a copy, as long as nobody learns a home from it.
class Sealer {
 public:
  Sealer(Tables& tables, Migration& migration, Parcels& parcels, Acquirer& acquirer, Loans& loans,
         Intervals& intervals)
      : tables_(tables),
        migration_(migration),
        parcels_(parcels),
        acquirer_(acquirer),
        loans_(loans),
        intervals_(intervals) {}

  Traffic seal(PageRun run, bool for_spill);
  /// The same for pages whose locks the caller holds, with `Acquirer::acting`.
  Traffic seal_locked(const PageList& pages, bool for_spill);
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
  Intervals& intervals_;
};

}  // namespace edgedsm::lrc
