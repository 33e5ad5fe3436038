// What this node did with each page the last time, as a guess at what it will do the next.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm::policy {

class History {
 public:
  History(const PageView& pages, const Tuning& tuning);

  /// How many acquires have invalidated something.
  std::uint32_t age() const { return age_; }
  /// Whether the page is invalid, and a lock has only just made it so.
  bool is_hot_miss(Page page) const;
  Intent intent_for(Page page) const;
  /// For a page that the program seems about to write.
  Intent write_intent(Page page) const;
  bool was_opened_in_vain(Page page) const { return records_[page].unchanged; }
  bool keeps_open(Page page, std::size_t idle_releases) const;

  /// Adds the neighbours that were written before, and the hot pages of its home.
  void on_fault(Page page, Access wanted, Plan& plan);
  void on_opened(Page page);
  void on_released(Page page, bool changed, bool compared);
  void on_acquire(bool at_barrier);
  void on_invalidated(Page page);

 private:
  struct Record {
    /// The last time it was opened, it was written.
    bool written : 1;
    /// It had been written before it was opened this time.
    bool rewritten : 1;
    /// The last time it was open, a twin showed no change.
    bool unchanged : 1;
    /// How many more times it may be fetched along with any other miss at its home.
    std::uint8_t heat : 2;
    /// Releases in a row at which it had no twin to show whether it was written.
    std::uint8_t blind_releases : 2;
    /// Releases since it last changed, while it is kept open.
    std::uint8_t idle_releases;
    /// How many times longer than usual it stays open, since it was soon written again before.
    std::uint8_t patience;
    /// The low bits of the count of acquires at its last release.
    std::uint16_t released_at;
    /// The low bits of the age when a lock last invalidated it; zero if it was a barrier.
    std::uint16_t invalidated_at;
  };

  /// Whether the page is being opened so soon after its last release that it had better stayed
  /// open.
  bool is_soon(const Record& record) const;
  void add_neighbours(Page page, Access wanted, Plan& plan);
  void add_hot_pages(Page missed, Plan& plan);

  const PageView& pages_;
  const Tuning& tuning_;
  PageTable<Record> records_;
  /// Hot pages that are invalid, and wait for the next miss at their home.
  std::array<Page, 32> hot_{};
  std::size_t hot_count_ = 0;
  std::uint32_t age_ = 1;
  std::uint16_t acquires_ = 0;
  /// How many pages have been opened since the last acquire.
  std::size_t opened_ = 0;
  bool at_barrier_ = false;
  bool aged_ = false;
};

}  // namespace edgedsm::policy
