#include "common/timing.hpp"

#include <sched.h>

#include <algorithm>

namespace bench {
namespace {
constexpr std::size_t most_samples = std::size_t{1} << 17;
}

double warm_up_seconds(double seconds) { return std::min(seconds / 5, 0.1); }

Samples::Samples() { kept_.reserve(most_samples); }

void Samples::add(double seconds) {
  if (seen_++ % step_ != 0) return;
  if (kept_.size() == most_samples) {
    for (std::size_t at = 0; at < most_samples / 2; ++at) kept_[at] = kept_[2 * at];
    kept_.resize(most_samples / 2);
    step_ *= 2;
  }
  kept_.push_back(static_cast<float>(seconds));
}

double Samples::quantile_us(double fraction) {
  if (kept_.empty()) return 0;
  const auto rank = static_cast<std::size_t>(fraction * static_cast<double>(kept_.size()));
  const auto wanted = kept_.begin() + std::min(rank, kept_.size() - 1);
  std::nth_element(kept_.begin(), wanted, kept_.end());
  return *wanted * 1e6;
}

void bind_to_cpu(std::size_t index) {
  cpu_set_t cpus{};
  if (::sched_getaffinity(0, sizeof cpus, &cpus) != 0) return;
  for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (!CPU_ISSET(cpu, &cpus) || index-- > 0) continue;
    CPU_ZERO(&cpus);
    CPU_SET(cpu, &cpus);
    ::sched_setaffinity(0, sizeof cpus, &cpus);
    return;
  }
}

}  // namespace bench
