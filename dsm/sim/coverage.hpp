// What the seeds have reached: the page table's transitions, and the optimisations in pairs.
#pragma once

#include "sim/checker.hpp"

namespace edgedsm::simulated {

class Coverage {
 public:
  StepCounts& steps() { return steps_; }
  /// After each seed.
  void add(const Checker& checker);
  /// `complete` is false if a transition, or a pair that can occur, was never reached.
  std::string report(bool& complete) const;

 private:
  /// For each optimisation, a counter that shows that it acted.
  static constexpr std::array<std::string_view, 20> optimisations{
      "pages_migrated",   "carried_pages_used", "updates_applied", "pages_fetched_early",
      "blind_opens",      "zero_pages",         "remote_atomics",  "lock_tenures",
      "notice_overflows", "pages_seeded",       "releases_spared", "signals_spared",
      "rights_obtained",  "pages_guarded",      "pages_lent",      "chores_shared",
      "pages_delegated",  "pages_evicted",      "pages_spilled",   "locks_retired"};

  StepCounts steps_;
  std::array<std::array<std::uint64_t, optimisations.size()>, optimisations.size()>
      seeds_with_both_{};
};

}  // namespace edgedsm::simulated
