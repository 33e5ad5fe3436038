// Read-ahead for a program that follows pointers: where misses lie close together in no order, the
// pages between them will probably be missed too.
#pragma once

#include "coherence/policy/borrowing.hpp"

namespace edgedsm::policy {

/// Memory is cut into aligned blocks. After a few misses in a block, in one epoch, the rest of it
/// is fetched. Some of those pages stay hidden as *probes*, and the share of probes that are used
/// sets how many misses it takes.
class Neighbourhoods {
 public:
  Neighbourhoods(const PageView& pages, const Tuning& tuning, const Borrowing& borrowing);

  /// For every fault.
  void note_use(Page page, Access wanted);
  /// For a miss that no other guess explains.
  void on_miss(Page page, Plan& plan);
  void on_barrier() {
    ++epoch_;
    pause_ = 0;
  }

 private:
  /// Each set has a bit for each page.
  struct Block {
    std::uint32_t epoch;
    /// No page is guessed twice in an epoch.
    std::uint32_t missed;
    std::uint32_t guessed;
    std::uint32_t probes;
  };
  struct Score {
    std::size_t probes = 0;
    std::size_t used = 0;
  };

  Block& block_of(Page page) const { return blocks_[index(page) / block_pages_]; }
  std::uint32_t bit_of(Page page) const { return 1U << index(page) % block_pages_; }
  static int misses_needed(Score score);

  const PageView& pages_;
  const Borrowing& borrowing_;
  std::size_t block_pages_;
  LazyArray<Block> blocks_;
  std::uint32_t epoch_ = 1;
  Score score_;
  std::size_t guesses_ = 0;
  /// So many more misses bring no guess.
  std::size_t pause_ = 0;
};

}  // namespace edgedsm::policy
