#include "stats/trap_meter.hpp"

#include <algorithm>
#include <utility>

#include "stats/time_account.hpp"

namespace edgedsm {
namespace {

constexpr std::uint32_t faults_for_retry = 128;

struct Retry {
  const void* address = nullptr;
  std::int64_t left_at_ns = 0;
  std::uint32_t faults = 0;
};
// Initial-exec, or a thread's first use would call malloc in the fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local Retry retry;

}  // namespace

bool TrapMeter::wants_retry(const void* address) {
  if (const void* awaited = std::exchange(retry.address, nullptr)) {
    // Otherwise another thread has opened that page meanwhile.
    if (awaited == address) add(host_clock_ns(CLOCK_MONOTONIC) - retry.left_at_ns);
    return false;
  }
  if (++retry.faults % faults_for_retry != 0 && count_ >= samples_ns_.size()) return false;
  retry.address = address;
  retry.left_at_ns = host_clock_ns(CLOCK_MONOTONIC);
  return true;
}

void TrapMeter::add(std::int64_t ns) {
  const std::size_t number = count_++;
  samples_ns_[number % samples_ns_.size()] = ns;
  std::array<std::int64_t, std::tuple_size_v<decltype(samples_ns_)>> sorted{};
  std::ranges::copy(samples_ns_, sorted.begin());
  // Until all are filled, the zeros keep one slow sample from being taken for the rule.
  std::ranges::sort(sorted);
  median_ns_ = sorted[sorted.size() / 2];
}

}  // namespace edgedsm
