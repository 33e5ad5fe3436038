// The program's clocks are node 0's. Each other node measures once how far its own are off.
#include <sys/time.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <ctime>
#include <limits>

#include "io/carry.hpp"

namespace edgedsm::distribute {
namespace {

constexpr std::int64_t ns_per_second = 1'000'000'000;
constexpr std::int64_t not_measured = std::numeric_limits<std::int64_t>::min();

std::int64_t host_ns(clockid_t clock) {
  return on_private_stack([=] {
    timespec now{};
    EDGEDSM_NEXT(clock_gettime)(clock, &now);
    return now.tv_sec * ns_per_second + now.tv_nsec;
  });
}

/// Node 0 reads its clock between two readings here, which bounds the offset on both sides. If zero
/// lies within the bounds, the clocks may well be one and the same.
std::int64_t measure_offset_ns(clockid_t clock) {
  std::int64_t least = std::numeric_limits<std::int64_t>::min();
  std::int64_t most = std::numeric_limits<std::int64_t>::max();
  for (int round = 0; round < 4; ++round) {
    std::int64_t there = 0;
    const std::int64_t before = host_ns(clock);
    on_node_zero([&] { there = host_ns(clock); });
    least = std::max(least, there - host_ns(clock));
    most = std::min(most, there - before);
  }
  return least <= 0 && most >= 0 ? 0 : least + (most - least) / 2;
}

/// What to add to this node's reading. Clocks of processor time stay the node's own.
std::int64_t offset_ns(clockid_t clock) {
  if (this_node.number == 0) return 0;
  if (clock == CLOCK_REALTIME_COARSE) clock = CLOCK_REALTIME;
  if (clock == CLOCK_MONOTONIC_COARSE) clock = CLOCK_MONOTONIC;
  static constexpr std::array clocks{CLOCK_REALTIME, CLOCK_MONOTONIC, CLOCK_MONOTONIC_RAW,
                                     CLOCK_BOOTTIME};
  static constinit std::array<std::atomic<std::int64_t>, clocks.size()> offsets{
      not_measured, not_measured, not_measured, not_measured};
  const auto known = std::ranges::find(clocks, clock);
  if (known == clocks.end()) return 0;
  std::atomic<std::int64_t>& offset = offsets[known - clocks.begin()];
  if (std::int64_t expected = not_measured; offset == expected)
    offset.compare_exchange_strong(expected, measure_offset_ns(clock));
  return offset;
}

timespec shifted(timespec time, std::int64_t ns) {
  const std::chrono::nanoseconds sum(time.tv_nsec + ns);
  const auto seconds = std::chrono::floor<std::chrono::seconds>(sum);
  if (__builtin_add_overflow(time.tv_sec, seconds.count(), &time.tv_sec))
    time.tv_sec = std::numeric_limits<time_t>::max();
  return {time.tv_sec, (sum - seconds).count()};
}

timespec calendar_now() {
  timespec now{};
  clock_gettime(CLOCK_REALTIME, &now);
  return now;
}

}  // namespace
}  // namespace edgedsm::distribute

using namespace edgedsm;
using namespace edgedsm::distribute;

extern "C" {

int clock_gettime(clockid_t clock, timespec* now) noexcept {
  if (!must_carry()) return EDGEDSM_NEXT(clock_gettime)(clock, now);
  const std::int64_t offset = offset_ns(clock);
  const int result = on_private_stack([=] { return EDGEDSM_NEXT(clock_gettime)(clock, now); });
  if (result == 0 && offset != 0) *now = shifted(*now, offset);
  return result;
}

int timespec_get(timespec* now, int base) noexcept {
  if (!must_carry() || base != TIME_UTC) return EDGEDSM_NEXT(timespec_get)(now, base);
  *now = calendar_now();
  return base;
}

int gettimeofday(timeval* now, void* zone) noexcept {
  if (!must_carry() || zone != nullptr) {
    const int result = on_private_stack([=] { return EDGEDSM_NEXT(gettimeofday)(now, zone); });
    if (result != 0 || !must_carry()) return result;
  }
  const timespec exact = calendar_now();
  *now = {exact.tv_sec, exact.tv_nsec / 1000};
  return 0;
}

time_t time(time_t* copy) noexcept {
  if (!must_carry()) return EDGEDSM_NEXT(time)(copy);
  const time_t now = calendar_now().tv_sec;
  if (copy != nullptr) *copy = now;
  return now;
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  if (!must_carry()) return EDGEDSM_NEXT(clock_nanosleep)(clock, flags, time, left);
  const std::int64_t offset = (flags & TIMER_ABSTIME) != 0 ? offset_ns(clock) : 0;
  timespec here = offset != 0 ? shifted(*time, -offset) : *time;
  if (offset != 0 && here.tv_sec < 0) here = {};
  return on_private_stack([=] { return EDGEDSM_NEXT(clock_nanosleep)(clock, flags, &here, left); });
}

}  // extern "C"
