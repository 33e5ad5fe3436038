// A protocol's part in keeping a node within its memory.
#pragma once

#include <vector>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

class Pager {
 public:
  virtual ~Pager() = default;

  // These are for the one thread that evicts.
  /// Picks about `wanted` pages, drops those that are copies, and returns how many that is. It adds
  /// the others to `homes`, or passes them over if that is null. Such a page is at its home, or has
  /// bytes here and no known home.
  virtual std::size_t evict(std::size_t wanted, std::vector<Page>* homes) = 0;
  /// Seals for a spill each of the ascending pages that is at its home, and that `add` accepts. If
  /// another node holds a page's master copy or runs its atomics, this asks for that back instead,
  /// so that a later spill can take the page. May wait.
  virtual void detach(std::span<const Page> pages, const std::function<bool(Page)>& add) = 0;
  /// Comes before the stamp that goes with the detached pages.
  virtual void publish_atomics() = 0;

  // Every node takes the pages of a spill through this, and then through `Protocol::forget`.
  /// As `Protocol::seal`, but it first sends home what has been written. A thread that faults on
  /// the pages waits until they have been forgotten.
  virtual Traffic seal_for_spill(PageRun run) = 0;
  /// At the new home, when that stamp has been read.
  virtual void note_arrival() = 0;

  /// How many copies have memory here. Any thread may ask.
  virtual std::size_t resident_copies() const = 0;
  /// Ends all eviction, once the batch that is under way is done.
  virtual void stop() = 0;
};

}  // namespace edgedsm
