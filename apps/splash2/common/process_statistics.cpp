#include "process_statistics.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <string>

namespace splash {
namespace {

template <class Combine>
PhaseTimes combined(std::span<const PhaseTimes> workers, Combine combine) {
  PhaseTimes result = workers.front();
  for (const PhaseTimes& times : workers.subspan(1)) {
    result.total = combine(result.total, times.total);
    std::transform(result.phase.begin(), result.phase.end(), times.phase.begin(),
                   result.phase.begin(), combine);
  }
  return result;
}

}  // namespace

void print_process_statistics(std::initializer_list<std::string_view> phases,
                              std::span<const PhaseTimes> workers, bool every_worker) {
  fmt::print("\n                 PROCESS STATISTICS\n{:5}{:>15}", "", "Total");
  for (const std::string_view phase : phases) fmt::print("{:>15}", phase);
  fmt::print("\n Proc");
  for (std::size_t column = 0; column <= phases.size(); ++column) fmt::print("{:>15}", "Time");
  fmt::print("\n");

  const auto row = [&](std::string_view label, const PhaseTimes& times, std::int64_t divisor = 1) {
    fmt::print("{:>5}{:15}", label, times.total / divisor);
    for (const auto us : std::span(times.phase).first(phases.size())) {
      fmt::print("{:15}", us / divisor);
    }
    fmt::print("\n");
  };
  for (std::size_t worker = 0; worker < (every_worker ? workers.size() : 1); ++worker) {
    row(std::to_string(worker), workers[worker]);
  }
  if (!every_worker) return;
  row("Avg", combined(workers, std::plus()), std::ssize(workers));
  row("Min", combined(workers, [](auto one, auto other) { return std::min(one, other); }));
  row("Max", combined(workers, [](auto one, auto other) { return std::max(one, other); }));
}

}  // namespace splash
