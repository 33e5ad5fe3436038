#include "netbench/figures.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>

namespace bench {
namespace {

double seconds_of(const timeval& time) {
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_usec) / 1e6;
}

template <class Part, class Whole>
double ratio(Part part, Whole whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

/// The mean of `nodes`, in percent of one core.
void add_cpu(std::vector<Figure>& figures, const char* side, const char* heading,
             std::span<const NodeResult> nodes) {
  const auto add = [&](const char* part, const auto& seconds, const char* column = "") {
    double share = 0;
    for (const NodeResult& node : nodes) share += ratio(std::max(seconds(node), 0.0), node.seconds);
    figures.push_back(
        {fmt::format("cpu_percent/{}/{}", side, part), 100 * ratio(share, nodes.size()), column});
  };
  using Node = const NodeResult&;
  const auto caller = [](Node node) { return node.cpu.caller_user + node.cpu.caller_system; };
  const auto service = [](Node node) { return node.cpu.service_user + node.cpu.service_system; };
  add("total", [&](Node node) { return caller(node) + service(node); }, heading);
  add("user", [](Node node) { return node.cpu.caller_user + node.cpu.service_user; });
  add("system", [](Node node) { return node.cpu.caller_system + node.cpu.service_system; });
  add("issue", [](Node node) { return node.tally.issue_seconds; });
  add("check", [](Node node) { return node.tally.check_seconds; });
  add("progress", [&](Node node) {
    return caller(node) - node.tally.issue_seconds - node.tally.check_seconds;
  });
  add("service", service);
}

}  // namespace

CpuTime CpuTime::used() {
  rusage thread{};
  rusage process{};
  ::getrusage(RUSAGE_THREAD, &thread);
  ::getrusage(RUSAGE_SELF, &process);
  const double user = seconds_of(thread.ru_utime);
  const double system = seconds_of(thread.ru_stime);
  return {user, system, seconds_of(process.ru_utime) - user, seconds_of(process.ru_stime) - system};
}

CpuTime CpuTime::operator-(const CpuTime& earlier) const {
  return {caller_user - earlier.caller_user, caller_system - earlier.caller_system,
          service_user - earlier.service_user, service_system - earlier.service_system};
}

std::vector<Figure> figures_of(std::span<const NodeResult> nodes) {
  Tally all;
  multiedge::NetworkCounters network;
  double median_us = 0;
  double p99_us = 0;
  for (const NodeResult& node : nodes) {
    network += node.network;
    all.issued += node.tally.issued;
    all.credits += node.tally.credits;
    all.issue_seconds += node.tally.issue_seconds;
    all.stall_seconds = std::max(all.stall_seconds, node.tally.stall_seconds);
    median_us = std::max(median_us, node.latency_median_us);
    p99_us = std::max(p99_us, node.latency_p99_us);
  }
  // A credit's frame carries an acknowledgement that would otherwise need a frame of its own.
  const std::uint64_t useful = network.data_frames - std::min(all.credits, network.data_frames);
  const std::uint64_t extra = network.ack_frames + network.nack_frames + network.probe_frames +
                              network.retransmitted_frames + all.credits;
  std::vector<Figure> figures{
      {"latency_us", median_us, "median us"},
      {"latency_p99_us", p99_us, "p99 us"},
      {"overhead_us", 1e6 * ratio(all.issue_seconds, all.issued), "issue us"},
      {"stall_ms", 1e3 * all.stall_seconds},
      {"extra_frames_percent", 100 * ratio(extra, useful), "extra %"},
      {"resent_frames_percent", 100 * ratio(network.retransmitted_frames, useful)},
      {"out_of_order_percent", 100 * ratio(network.out_of_order_frames, useful), "reorder %"},
      {"wakeups_per_frame", ratio(network.wakeups, useful)},
  };
  add_cpu(figures, "node0", "CPU 0 %", nodes.first(1));
  add_cpu(figures, "others", "CPU 1+ %", nodes.subspan(1));
  return figures;
}

}  // namespace bench
