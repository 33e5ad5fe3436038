// What counting costs in the worst case: a program that does nothing but miss.
//
//   edgedsm run -q --read-ahead 0 --history off countbench
//
// Worker 1 takes real misses, and then repeats, alone, the counting that goes with one.
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/span.hpp"
#include "driver/threads/cpu_meter.hpp"
#include "edgedsm/edgedsm.hpp"
#include "stats/time_account.hpp"

namespace {

using edgedsm::Activity;
using edgedsm::Booked;

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t batches = 31;
constexpr std::size_t batch_steps = 500;

/// The median over batches, in nanoseconds a step.
template <class Step>
double median_ns(Step step) {
  std::array<std::int64_t, batches> took{};
  for (std::size_t batch = 0; batch < batches; ++batch) {
    const std::int64_t began = edgedsm::now_ns();
    for (std::size_t at = 0; at < batch_steps; ++at) step(batch * batch_steps + at);
    took[batch] = edgedsm::now_ns() - began;
  }
  std::ranges::sort(took);
  return static_cast<double>(took[batches / 2]) / batch_steps;
}

/// The time accounts, the histogram, three of the DSM's counters, and the transport's two passes:
/// one sends the request and one takes the reply. The transport's other counters are plain sums.
double counting_ns() {
  std::array<edgedsm::Counter, 3> counters;
  multiedge::CpuMeter meter;
  edgedsm::Probe& probe = edgedsm::node_probe();
  return median_ns([&](std::size_t) {
    const Booked handling(probe, Activity::protocol);
    const edgedsm::Span span(probe, edgedsm::Event::fault);
    const Booked waiting(probe, Activity::data);
    for (edgedsm::Counter& counter : counters) counter.add();
    for (int pass = 0; pass < 2; ++pass) multiedge::CpuMeter::Pass(meter).end(true);
  });
}

}  // namespace

int main() {
  if (edsm_nodes() < 2 || edsm_node_of(1) == 0) {
    fmt::print(stderr, "countbench needs two nodes of one worker each\n");
    return 2;
  }
  const volatile char* pages =
      edgedsm::allocate<char>(batches * batch_steps * page_bytes, "pages", 0);
  edgedsm::run(2, [pages](int worker) {
    if (worker == 0) return;
    const double miss = median_ns(
        [pages](std::size_t page) { [[maybe_unused]] const char byte = pages[page * page_bytes]; });
    const double counting = counting_ns();
    fmt::print("{{\"miss_ns\": {:.0f}, \"counting_ns\": {:.0f}, \"counting_percent\": {:.2f}}}\n",
               miss, counting, 100 * counting / miss);
  });
}
