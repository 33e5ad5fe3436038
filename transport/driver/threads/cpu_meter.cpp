#include "driver/threads/cpu_meter.hpp"

#include <pthread.h>

#include <algorithm>

namespace multiedge {
namespace {

/// A xorshift generator's state; a service thread's is zero, which stays zero. Initial-exec, or a
/// thread's first use would call malloc, perhaps in a fault handler.
[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint32_t dice = 0x9e3779b9;

/// Zero if the clock's thread has ended.
std::uint64_t read_ns(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return static_cast<std::uint64_t>(time.tv_sec) * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

CpuMeter::Service::Service(CpuMeter& meter, std::size_t place)
    : final_ns_(meter.threads_.at(place).final_ns) {
  dice = 0;
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  meter.threads_[place].clock = clock;
}

CpuMeter::Service::~Service() { final_ns_ = read_ns(CLOCK_THREAD_CPUTIME_ID); }

CpuMeter::Pass::Pass(CpuMeter& meter)
    : meter_(meter),
      period_(meter.samples_.load(std::memory_order_relaxed) < early_samples ? early_period
                                                                             : late_period) {
  dice ^= dice << 13;
  dice ^= dice >> 17;
  dice ^= dice << 5;
  if ((dice & (period_ - 1)) == 1) began_ns_ = read_ns(CLOCK_THREAD_CPUTIME_ID);
}

void CpuMeter::Pass::book() const {
  const std::uint64_t ended_ns = read_ns(CLOCK_THREAD_CPUTIME_ID);
  // The measured time includes one reading of the clock, which the unsampled passes do not pay.
  const std::uint64_t reading_ns = read_ns(CLOCK_THREAD_CPUTIME_ID) - ended_ns;
  const std::uint64_t span_ns = ended_ns - began_ns_;
  meter_.caller_ns_ += (span_ns - std::min(span_ns, reading_ns)) * period_;
  ++meter_.samples_;
}

void CpuMeter::count(NetworkCounters& counters) const {
  counters.caller_cpu_ns = caller_ns_;
  counters.service_cpu_ns = 0;
  for (const Thread& thread : threads_) {
    if (thread.clock == 0) continue;
    const std::uint64_t running_ns = thread.final_ns == 0 ? read_ns(thread.clock) : 0;
    counters.service_cpu_ns += std::max(running_ns, thread.final_ns.load());
  }
}

}  // namespace multiedge
