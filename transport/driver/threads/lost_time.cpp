#include "multiedge/lost_time.hpp"

#include <sched.h>

#include <array>
#include <utility>

#include "driver/threads/lost_time.hpp"
#include "virtual/thread_clock.hpp"

namespace multiedge {
namespace {

/// This process's service threads' CPU time on each processor.
constinit std::array<std::atomic<Time::rep>, CPU_SETSIZE> service_ns_on{};

struct Losses {
  Time serving{};
  /// The total that the thread saw last, and on which processor.
  Time seen{};
  std::size_t processor = CPU_SETSIZE;
};
/// The other models of thread-local storage may call malloc on first use.
[[gnu::tls_model("initial-exec")]] constinit thread_local Losses losses;

std::size_t own_processor() { return static_cast<std::size_t>(sched_getcpu()) % CPU_SETSIZE; }

}  // namespace

void note_serving(Time time) { losses.serving += time; }

void CoreUse::before_sleep() {
  constexpr unsigned sleeps_for_reading = 16;
  if (virtual_time::is_on() || ++sleeps_ % sleeps_for_reading != 0) return;
  timespec used{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  const Time total = std::chrono::seconds(used.tv_sec) + Time(used.tv_nsec);
  service_ns_on[own_processor()] += (total - std::exchange(booked_, total)).count();
}

LostTime take_lost_time() {
  const Time serving = std::exchange(losses.serving, {});
  if (const virtual_time::ThreadClock* clock = virtual_time::ThreadClock::own()) {
    const Time total = clock->preempted();
    return {serving, total - std::exchange(losses.seen, total)};
  }
  if (virtual_time::is_on()) return {serving};
  const std::size_t processor = own_processor();
  const Time total(service_ns_on[processor].load(std::memory_order_relaxed));
  const Time before = std::exchange(losses.seen, total);
  // A thread that has moved cannot know when it did, and starts afresh.
  const bool moved = std::exchange(losses.processor, processor) != processor;
  return {serving, moved ? Time() : total - before};
}

}  // namespace multiedge
