// The kernel's part of a trap, which no clock inside the fault handler sees. Now and then the
// handler returns without resolving the fault, and times how long it takes to come back.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace edgedsm {

class TrapMeter {
 public:
  /// First thing in the handler. If it is true, the handler must return at once.
  bool wants_retry(const void* address);
  /// The median of the latest samples, on the host's clock.
  std::int64_t trap_ns() const { return median_ns_.load(std::memory_order_relaxed); }

 private:
  void add(std::int64_t ns);

  std::array<std::atomic<std::int64_t>, 7> samples_ns_{};
  std::atomic<std::size_t> count_{0};
  std::atomic<std::int64_t> median_ns_{0};
};

}  // namespace edgedsm
