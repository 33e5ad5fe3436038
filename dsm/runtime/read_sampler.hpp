// Finds out which shared addresses a running worker keeps reading. For a moment it closes pages
// behind the protocol's back, and opens each again as it faults, so no page's contents change.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "coherence/built_in.hpp"
#include "linux/memory/address_space.hpp"
#include "linux/worker.hpp"

namespace edgedsm {

class ReadSampler {
 public:
  struct Read {
    std::uintptr_t address;
    std::uintptr_t instruction;
  };
  struct Sample {
    std::span<const Read> seen() const { return std::span(reads).first(count); }

    const Worker* worker;
    std::array<Read, 64> reads{};
    std::size_t count = 0;
    /// It uses more addresses than a waiting loop would.
    bool computes = false;
  };

  ReadSampler(AddressSpace& memory, Waiter& waiter) : memory_(memory), mutex_(waiter) {}

  /// Fills in the samples, and returns about how much time that took from the workers.
  Duration take(CopyView& copies, std::span<Sample> samples);
  /// At each fault. True if the fault was the sampler's own, and is now resolved.
  bool admit(const void* address, Page page, Access wanted) {
    return is_sampling_ && admit_while_sampling(address, page, wanted);
  }

 private:
  bool admit_while_sampling(const void* address, Page page, Access wanted);
  Duration watch(std::span<const PageRun> runs, std::span<Sample> samples);

  AddressSpace& memory_;
  std::atomic<bool> is_sampling_{false};
  /// It guards the rest.
  Mutex mutex_;
  /// Empty but while pages are closed.
  std::span<Sample> samples_;
  std::size_t faults_ = 0;
};

}  // namespace edgedsm
