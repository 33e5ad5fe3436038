// Making freed pages as good as new: no home, no copy, no memory and no past, on any node.
#pragma once

#include "coherence/homes/directory.hpp"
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
class Renewal {
 public:
  /// `on_forget` runs on every node, in a callback.
  Renewal(const HeapParts& parts, std::function<void(PageRun)> on_forget);

  /// Waits. Renewals of different pages may overlap.
  void renew(const FreedRuns& freed);

 private:
  struct Order;

  /// Returns whether a node was still fetching.
  bool seal_everywhere(const FreedRuns& freed);
  void seal(const Order& order);
  void forget(const Order& order);

  HeapParts parts_;
  Messenger& messenger_;
  std::function<void(PageRun)> on_forget_;
  Counter& pages_renewed_;
};

}  // namespace edgedsm
