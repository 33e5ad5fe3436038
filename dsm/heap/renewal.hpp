// Making pages as good as new on every node: freed ones with no home and no memory, and spilled
// ones with their bytes at another home.
#pragma once

#include "coherence/homes/directory.hpp"
#include "coherence/pager.hpp"
#include "heap/block.hpp"
#include "sync/rights.hpp"

namespace edgedsm {

struct HeapParts {
  Messenger& messenger;
  ProgramView& view;
  NodeMemory& memory;
  Directory& directory;
  Rights& rights;
};

/// The rule: no node forgets a page while a message about it is under way.
///
/// 1. Every node *seals* the pages: it drops its copies, and starts nothing more about them. If it
///    may have sent something about them, it sends a fenced marker to each peer. This is repeated
///    until no node is still fetching one.
/// 2. Once all the markers have arrived, every node forgets the pages.
///
/// In a spill the nodes send their diffs home as they seal. Between the two steps the home then has
/// the only bytes that count, and sends them to the new home.
class Renewal {
 public:
  /// `on_forget` runs on every node, in a callback.
  Renewal(const HeapParts& parts, std::function<void(PageRun)> on_forget);

  /// Waits. Renewals of different pages may overlap.
  void renew(const FreedRuns& freed);
  /// Moves pages that this home has detached. It needs every node's `SpillLock`, and waits.
  void spill(const FreedRuns& pages, NodeId new_home);

 private:
  struct Order;
  struct Arrival;

  void seal_everywhere(const FreedRuns& freed, std::optional<NodeId> new_home);
  /// Returns whether a node was still fetching.
  bool try_to_seal(const FreedRuns& freed, std::optional<NodeId> new_home);
  void adopt(const Arrival& arrival);
  void seal(const Order& order);
  void forget(const Order& order);

  HeapParts parts_;
  Messenger& messenger_;
  std::function<void(PageRun)> on_forget_;
  Counter& pages_renewed_;
};

}  // namespace edgedsm
