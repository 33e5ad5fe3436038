// A home's record of which node runs each page's atomics, and its rule for handing them over.
#pragma once

#include "coherence/direct_atomics.hpp"

namespace edgedsm::lrc {

/// A node gets a page's atomics when it has asked for a few in a row, with none of another node's
/// in between. Each delegation that ends before it has paid for itself makes that run longer.
///
/// Every call needs the page's lock.
class Delegations {
 public:
  Delegations(const Tuning& tuning, DirectAtomics& direct, std::size_t pages)
      : tuning_(tuning), direct_(direct), entries_(pages) {}

  std::optional<NodeId> delegate(Page page) const { return entries_[page].delegate; }

  /// Delegates the page to a peer that asks for an atomic, if that is due and safe. `is_eager` says
  /// that the peer's last delegations have paid.
  bool delegate_to(Page page, NodeId asker, bool is_eager) {
    Entry& entry = entries_[page];
    const std::uint32_t stores = direct_.stores(page);
    const bool home_has_stored = std::exchange(entry.home_stores, stores) != stores;
    if (std::exchange(entry.last_asker, asker) != asker || home_has_stored) entry.in_a_row = 0;
    const std::size_t needed =
        entry.failures == 0 && is_eager ? 0 : tuning_.atomics_to_delegate << 2 * entry.failures;
    const bool is_due = entry.in_a_row++ >= needed;
    if (!is_next(page, asker) || !is_due || !direct_.close(page)) return false;
    entry.delegate = asker;
    entry.in_a_row = 0;
    return true;
  }
  /// False while the node that has ended the last delegation has yet to get its atomic in.
  bool is_next(Page page, NodeId asker) {
    Entry& entry = entries_[page];
    if (entry.waiting == asker) entry.waiting.reset();
    return !entry.waiting;
  }

  /// Returns false if a recall is under way already, or `asker` is the delegate itself. But a
  /// recall that failed may have closed the delegate's gate, and a spill does not repeat its
  /// recall.
  bool begin_recall(Page page, NodeId asker) {
    Entry& entry = entries_[page];
    if (entry.recall == Recall::under_way) return false;
    if (entry.delegate == asker && entry.recall != Recall::tried) return false;
    entry.recall = Recall::under_way;
    return true;
  }
  void end_recall(Page page) { entries_[page].recall = Recall::tried; }
  void take_back(Page page, NodeId asker, bool has_paid) {
    Entry& entry = entries_[page];
    entry.delegate.reset();
    entry.recall = Recall::none;
    entry.waiting = asker;
    entry.failures = has_paid ? entry.failures / 2 : std::min(entry.failures + 1, most_failures);
  }

  /// On every node, for a page that no thread is using, whose home changes.
  void forget(Page page, bool is_freed = false) {
    direct_.reset(page, is_freed);
    if (entries_[page].last_asker) entries_[page] = {};
  }

 private:
  static constexpr int most_failures = 6;

  enum class Recall : std::uint8_t { none, under_way, tried };

  /// An empty `optional` is all zeros.
  struct Entry {
    std::optional<NodeId> delegate;
    std::optional<NodeId> last_asker;
    std::optional<NodeId> waiting;
    std::uint8_t failures;
    Recall recall;
    std::uint16_t in_a_row;
    std::uint32_t home_stores;
  };

  const Tuning& tuning_;
  DirectAtomics& direct_;
  PageTable<Entry> entries_;
};

}  // namespace edgedsm::lrc
