// The store of plans: for each site, a list of the pages that its epochs have needed.
#pragma once

#include "coherence/policy/policy.hpp"

namespace edgedsm::policy {

/// A page that the epochs of one site have had to fetch, or to open for writing.
struct Need {
  Page page;
  /// The low bits of the site's count of visits when the page was last needed.
  std::uint16_t visit;
  /// It is needed at every so many visits. Zero while it has been seen only once.
  std::uint8_t period;
  /// How many more times it is made ready before its next trial.
  std::uint8_t credit;
  /// How many trials it has passed in a row.
  std::uint8_t trust : 3;
  bool writes : 1;
  /// A fault has shown the write, so a twin that finds no change does not disprove it.
  bool has_write_faulted : 1;
  /// When it has had to be fetched, it has only been read, as a buffer is that is read and written
  /// by turns.
  bool is_fetched_to_read : 1;
  /// A twin has shown that the write changes the page, since the last trial.
  bool changes : 1;
  /// A peer fetches the page while this node writes it, and so ends a blind opening.
  bool is_contended : 1;
  /// The write comes after a release, which would close a page with a twin again.
  bool is_late : 1;
  /// Its neighbours' trial has failed, so it must have one of its own.
  bool is_doubtful : 1;
};

/// All lists lie in one array of bounded size. When that or the table of sites is full, the book
/// starts again with nothing.
class PlanBook {
 public:
  struct Site {
    /// Zero in a free entry.
    std::uint64_t name;
    std::uint32_t first;
    std::uint32_t count;
    /// How many pages its last epoch fetched.
    std::uint32_t fetched;
    std::uint16_t visits;
    /// Most of its pages have once failed their trials, so it plans only what it has seen three
    /// times.
    bool is_fickle;
    /// How many visits have missed a page that was last needed at another point of the period.
    std::uint8_t surprises;
    /// The period that leads among the trials that have passed, and by how much.
    std::uint8_t period;
    std::uint8_t lead;
    /// Each visit of that period has a site of its own.
    bool is_divided;
  };

  explicit PlanBook(const Tuning& tuning)
      : sites_(tuning.plan_sites), by_place_(tuning.plan_sites), needs_(tuning.planned_pages) {}

  /// Makes the site if it is new. References to other sites are no longer good afterwards.
  Site& site(std::uint64_t name);
  /// Null if there is no such site.
  const Site* find(std::uint64_t name) const;
  /// In ascending order of their pages.
  std::span<Need> needs_of(const Site& site) const { return {&needs_[site.first], site.count}; }
  /// Keeps the first `count` needs, or makes room for more behind them. Returns false if the book
  /// is full, and the site then has none.
  bool resize(Site& site, std::size_t count);

 private:
  /// The entry that has the site, or the free one where it belongs.
  Site& entry_of(std::uint64_t name) const;
  void compact();

  LazyArray<Site> sites_;
  /// The sites that are in use, which `compact` sorts by the places of their lists.
  LazyArray<Site*> by_place_;
  std::size_t site_count_ = 0;
  LazyArray<Need> needs_;
  /// The end of the last list, and the sum of all their lengths.
  std::size_t end_ = 0;
  std::size_t live_ = 0;
};

}  // namespace edgedsm::policy
