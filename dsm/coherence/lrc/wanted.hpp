// The pages that a fetch wants, and the batches in which each node on its way deals with them.
#pragma once

#include "coherence/lrc/page_table.hpp"

namespace edgedsm::lrc {

/// Pages that one fetch wants in one way.
struct Wanted {
  PageRun run;
  /// The asker, and its number for the fetch.
  NodeId asker;
  std::uint8_t fetch;
  /// The asker wants the master copy, since it will write the pages. In an answer, it gets that.
  bool borrows : 1;
  /// The asker has memory for the pages already, so they may be written straight into it.
  bool has_memory : 1;
  /// The copy must not lapse, since the asker will write it or the program has asked for it.
  bool must_last : 1;
  /// The request has many runs, so to protect them would take many system calls.
  bool is_scattered : 1;
  std::uint8_t unused : 4 = 0;

  /// The same for some of the pages.
  Wanted of(PageRun part) const {
    Wanted some = *this;
    some.run = part;
    return some;
  }
};

/// Runs of one fetch.
template <std::size_t Capacity>
class WantedRuns {
 public:
  // The runs are left unset, so that a miss does not pay for clearing them.
  WantedRuns() {}  // NOLINT(modernize-use-equals-default)

  void add(const Wanted& one) {
    pages_ += one.run.count;
    Wanted* const last = count_ != 0 ? &runs_[count_ - 1] : nullptr;
    if (last != nullptr && last->run.end() == one.run.first && last->borrows == one.borrows &&
        last->has_memory == one.has_memory && last->must_last == one.must_last) {
      last->run.count += one.run.count;
    } else {
      runs_.at(count_++) = one;
    }
  }
  void clear() { count_ = pages_ = 0; }
  bool empty() const { return count_ == 0; }
  bool full() const { return count_ == Capacity; }
  std::size_t page_count() const { return pages_; }
  std::span<const Wanted> runs() const { return std::span(runs_).first(count_); }
  ConstBytes bytes() const { return std::as_bytes(runs()); }
  /// The runs must be in ascending order.
  PageList pages() const {
    PageList all;
    for (const Wanted& wanted : runs()) {
      for (const Page page : wanted.run) all.add(page);
    }
    return all;
  }

 private:
  std::uint32_t count_ = 0;
  std::uint32_t pages_ = 0;
  std::array<Wanted, Capacity> runs_;
};

/// What one message can name.
using WantedList = WantedRuns<PageList::capacity>;
/// Runs in ascending order that are locked, protected and answered together. A batch fits into a
/// chore, so even a fetch of short runs can be shared among a node's threads.
using Batch = WantedRuns<32>;

/// Cuts the runs of a message into batches. Closing a batch interrupts the node's other workers
/// once for each of the kernel's page tables that it lies in, so none lies in two.
void for_each_batch(ConstBytes runs, const Tuning& tuning, const auto& visit) {
  const auto table_of = [&](Page page) { return index(page) / tuning.table_pages; };
  Batch batch;
  while (!runs.empty()) {
    const auto wanted = take<Wanted>(runs);
    for (PageRun rest = wanted.run; rest.count != 0;) {
      const std::size_t in_table = tuning.table_pages - index(rest.first) % tuning.table_pages;
      const std::size_t count = std::min({std::size_t{rest.count}, in_table, tuning.served_pages});
      const PageRun part{rest.first, static_cast<std::uint32_t>(count)};
      if (!batch.empty() &&
          (batch.full() || batch.page_count() + part.count > tuning.served_pages ||
           part.first < batch.runs().back().run.end() ||
           table_of(part.first) != table_of(batch.runs().front().run.first))) {
        visit(batch);
        batch.clear();
      }
      batch.add(wanted.of(part));
      rest = run_between(part.end(), rest.end());
    }
  }
  if (!batch.empty()) visit(batch);
}

}  // namespace edgedsm::lrc
