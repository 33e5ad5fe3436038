// How long each worker computed between its barriers: what a run on one node measures, and what a
// run on several takes as its reference.
#pragma once

#include <array>
#include <vector>

#include "core/units.hpp"
#include "multiedge/descriptor.hpp"

namespace multiedge::virtual_time {

/// One worker's computing from one barrier to the next, or over several such epochs.
struct Computing {
  /// In CPU time of the host.
  Time time{};
  /// The locks that it took, its atomics and its chunks of loops. They count its work, and its
  /// polling too.
  std::uint64_t steps = 0;
  /// In a reference, the time of all workers over their steps.
  Time time_a_step{};
};

struct WorkerEpochs {
  static constexpr std::size_t most_entries = 1024;

  /// How many epochs this run has ended.
  std::uint64_t ended;
  /// How many the reference had, or zero if the run is measuring.
  std::uint64_t expected;
  /// Each entry stands for 2 to the power of this many epochs.
  unsigned shift;
  /// What the host took for all its computing, and what was charged for that.
  Time measured;
  Time charged;
  std::array<Computing, most_entries> entries;

  /// Makes room by joining neighbouring entries.
  void coarsen();
};

/// It lies in memory that the launcher shares with the nodes, and takes memory only where used.
class EpochBook {
 public:
  static constexpr std::size_t most_workers = 1024;

  /// In the launcher. The nodes inherit its descriptor.
  EpochBook();
  /// In a node, which closes the descriptor.
  explicit EpochBook(int descriptor);
  ~EpochBook();
  EpochBook(const EpochBook&) = delete;
  EpochBook& operator=(const EpochBook&) = delete;

  int descriptor() const { return file_.get(); }
  WorkerEpochs& worker(std::size_t number) const { return workers_[number]; }

 private:
  void map(int descriptor);

  Descriptor file_;
  WorkerEpochs* workers_ = nullptr;
};

/// Decides how much of one worker's CPU time to charge.
///
/// Nodes that share the host's cores find their caches cold, which can only lengthen their
/// computing. So an epoch is charged what it measures, but no more than the reference allows.
class Allowance {
 public:
  /// Null stops it.
  void follow(WorkerEpochs* epochs);
  /// Takes note of more computing, and returns the time to charge now.
  Time charge(Time cpu);
  void count_step() { ++steps_; }
  /// Returns what is still to be charged for the epoch.
  Time end_epoch();

 private:
  /// The most that the entry may be charged, given what it has measured so far.
  Time limit() const;

  WorkerEpochs* epochs_ = nullptr;
  // Since the current entry began.
  Time measured_{};
  Time charged_{};
  std::uint64_t steps_ = 0;
};

}  // namespace multiedge::virtual_time
