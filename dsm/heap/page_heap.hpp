// The heap of whole pages. Node 0 keeps its books, and each request is one round trip there.
#pragma once

#include "heap/answers.hpp"
#include "heap/ledger.hpp"
#include "heap/renewal.hpp"

namespace edgedsm {

/// A free needs no release, and an allocation no acquire: pages are renewed in between. Every call
/// may wait.
class PageHeap {
 public:
  PageHeap(const HeapParts& parts, Answers& answers);

  /// Empty if there is no room. `alignment` is in pages.
  std::optional<PageRun> allocate(const Ledger::Entry& wanted, int placement,
                                  std::size_t alignment = 1);
  /// `part` lies in one block. False if it is not in use.
  bool free(PageRun part);
  /// Gives pages that are in use zeros, and no home.
  void renew(PageRun run);
  /// Its run is empty unless the page is in use.
  Ledger::Entry look_up(Page page);
  /// The same, with no message if this node has allocated the block, or has asked before. It may
  /// then also name a block that has been freed.
  Holding holding_of(Page page);
  std::size_t pages_in_use();
  Renewal& renewal() { return renewal_; }
  /// After each allocation, with the number of pages in use.
  std::function<void(std::size_t)> on_growth = [](std::size_t) {};
  /// On every node, in a callback, as freed pages are renewed.
  std::function<void(PageRun)> on_freed = [](PageRun) {};

 private:
  struct Request;
  struct Answer;

  Answer ask(const Request& request);
  /// Returns whether there were any freed pages.
  bool renew_some();
  void remember(Page page, Holding holding);
  void forget(PageRun run);

  // On node 0.
  void serve(const Request& request, ConstBytes body);
  Answer grant(const Request& request);
  Answer take_back(PageRun part);

  Messenger& messenger_;
  Directory& directory_;
  Answers& answers_;
  Counter& requests_;
  Renewal renewal_;
  Mutex mutex_;
  PageTable<Holding> known_;
  /// Null but on node 0.
  std::unique_ptr<Ledger> ledger_;
};

}  // namespace edgedsm
