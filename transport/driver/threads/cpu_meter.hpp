// How much CPU time the engine takes.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "multiedge/statistics.hpp"

namespace multiedge {

/// Service threads are measured whole. Other threads' passes through the engine are sampled, since
/// each reading of a thread's CPU clock is a system call.
class CpuMeter {
 public:
  /// One pass in so many is sampled: more at first, so that a short run has enough.
  static constexpr std::uint32_t early_period = 32;
  static constexpr std::uint32_t late_period = 128;
  static constexpr std::uint64_t early_samples = 256;

  /// Lives as long as the body of a service thread. `place` is that thread's own.
  class Service {
   public:
    Service(CpuMeter& meter, std::size_t place);
    ~Service();
    Service(const Service&) = delete;
    Service& operator=(const Service&) = delete;

   private:
    std::atomic<std::uint64_t>& final_ns_;
  };

  /// One pass. It counts only if it is told that it did work, so idle polling does not.
  class Pass {
   public:
    explicit Pass(CpuMeter& meter);
    void end(bool worked) const {
      if (began_ns_ != 0 && worked) book();
    }

   private:
    void book() const;

    CpuMeter& meter_;
    std::uint32_t period_;
    std::uint64_t began_ns_ = 0;
  };

  void count(NetworkCounters& counters) const;

 private:
  struct Thread {
    /// Zero, which is no thread's clock, until it has started.
    std::atomic<clockid_t> clock{0};
    std::atomic<std::uint64_t> final_ns{0};
  };

  /// At most a receive thread and a send thread for each link.
  std::array<Thread, 2 * max_links> threads_;
  std::atomic<std::uint64_t> caller_ns_{0};
  std::atomic<std::uint64_t> samples_{0};
};

}  // namespace multiedge
