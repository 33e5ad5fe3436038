// Clocks, samples and cores.
#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

namespace bench {

/// Seconds since some fixed moment.
inline double now() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// How long to run unmeasured before a measurement of `seconds`.
double warm_up_seconds(double seconds);

/// Durations. Once it is full it keeps every second one, then every fourth, and so on.
class Samples {
 public:
  Samples();
  void add(double seconds);
  /// 0 if there are none.
  double quantile_us(double fraction);

 private:
  std::vector<float> kept_;
  std::uint64_t seen_ = 0;
  std::uint64_t step_ = 1;
};

/// Binds this thread to the `index`-th of the CPUs that it may use, if there are that many.
void bind_to_cpu(std::size_t index);

}  // namespace bench
