// A node's instruments, beside its counters.
#pragma once

#include <memory>

#include "stats/feed_buffer.hpp"
#include "stats/histogram.hpp"
#include "stats/sharing_tracker.hpp"

namespace edgedsm {

struct Probes {
  Probes(multiedge::Job& job, AddressSpace& memory, const ProgramImage& image, std::mutex& mutex) {
    if (job.wants(multiedge::Feed::trace)) {
      trace = std::make_unique<FeedBuffer>(job, multiedge::Feed::trace);
    }
    if (job.wants(multiedge::Feed::sharing)) {
      sharing = std::make_unique<SharingTracker>(job, memory, image, mutex);
    }
  }

  /// What the protocol is to take for `memory`.
  Memory& watch(Memory& memory) const { return sharing != nullptr ? *sharing : memory; }

  Histogram miss_latency;
  Histogram lock_latency;
  /// These two are null unless the launcher wants them.
  std::unique_ptr<FeedBuffer> trace;
  std::unique_ptr<SharingTracker> sharing;
};

}  // namespace edgedsm
