// Estimates how many fetched pages the program never uses. A page that is opened on a guess takes
// no fault, so a sample of the fetched pages is kept closed until it is used.
#pragma once

#include <atomic>

#include "base/page_locks.hpp"
#include "base/program_view.hpp"
#include "edgedsm/probe.hpp"

namespace edgedsm {

/// The arrivals are cut into blocks, and one page of each block stands for all of it. The first
/// blocks have one page each, so a short run is counted exactly.
class UseSample {
 public:
  static constexpr const char* counter_name = "pages_unused_estimate";
  /// What the statistics show for the counter, or for a difference of two of its values.
  static std::uint64_t shown(std::uint64_t counted, std::uint64_t pages_fetched);

  UseSample(ProgramView& view, std::size_t pages, Probe& probe, Waiter& waiter, std::uint64_t seed);

  void arrived(Page page);
  void lost(Page page);
  /// The program is using its copy. Returns whether the sample had kept the page closed.
  bool note_use(Page page);

 private:
  /// For how many pages the next to arrive stands. Zero if it is not in the sample.
  std::uint16_t next_weight();
  /// Returns the page's old weight.
  std::uint16_t set_weight(Page page, std::uint16_t weight);

  ProgramView& view_;
  /// A page adds its weight as it arrives, and takes it back when it is used.
  Counter& unused_;
  const std::uint64_t seed_;
  std::atomic<std::uint64_t> arrivals_{0};
  /// A page is kept closed for as long as it has a weight.
  PageTable<std::atomic<std::uint16_t>> weights_;
  PageLocks locks_;
};

}  // namespace edgedsm
