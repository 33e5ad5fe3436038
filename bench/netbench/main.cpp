// netbench: the MultiEdge papers' micro-benchmarks, on the transport alone.
#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <limits>
#include <stdexcept>

#include "common/gather.hpp"
#include "common/options.hpp"
#include "common/printer.hpp"
#include "netbench/figures.hpp"
#include "netbench/round.hpp"

namespace bench {
namespace {

using multiedge::Job;
using multiedge::Setting;

volatile std::sig_atomic_t stop_requested = 0;

struct NetbenchOptions : Options {
  std::string operation = "write";
  std::int64_t count = 0;
  std::int64_t shift = 0;
  bool hints = true;
  bool in_place = false;

  Usage usage() {
    return {"netbench",
            "Measures MultiEdge between the nodes of a job, and checks every byte.",
            {"ping-pong", "one-way", "two-way", "incast", "fan-out"},
            {Setting::choice("op", operation, {"write", "read", "write-to-all"},
                             "the remote operation; write-to-all is for fan-out"),
             Setting::integer("count", count, 0, std::int64_t{1} << 40,
                              "operations in each direction, in place of --seconds"),
             Setting::integer("misalign", shift, 0, 4095,
                              "bytes by which buffers miss their alignment"),
             Setting::toggle("hint", hints, "say when more operations follow at once"),
             Setting::toggle("in-place", in_place, "answer long reads with no copy aside")}};
  }
};

multiedge::Config transport_config() {
  multiedge::Config config;
  multiedge::read_environment(config.settings());
  return config;
}

std::vector<Flow> flows_of(const NetbenchOptions& options, std::size_t nodes) {
  const std::string& mode = options.mode;
  const bool has_many = mode == "incast" || mode == "fan-out";
  if (has_many ? nodes < 2 : nodes != 2) {
    throw std::invalid_argument(
        fmt::format("netbench {} needs {}2 nodes, not {}; start it with `edgedsm run`", mode,
                    has_many ? "at least " : "", nodes));
  }
  if (options.operation == "write-to-all" &&
      (mode != "fan-out" || transport_config().any_address)) {
    throw std::invalid_argument("--op write-to-all needs the mode fan-out, and no --any-address");
  }
  if (mode == "one-way") return {{0, 1}};
  if (!has_many) return {{0, 1}, {1, 0}};
  std::vector<Flow> flows;
  for (std::size_t node = 1; node < nodes; ++node) {
    flows.push_back(mode == "incast" ? Flow{node, 0} : Flow{0, node});
  }
  return flows;
}

class Netbench {
 public:
  Netbench(Job& job, const NetbenchOptions& options)
      : job_(job),
        options_(options),
        flows_(flows_of(options, job.nodes())),
        station_(job, transport_config(), Room(options.sizes, options.shift),
                 std::ranges::count(flows_, index(job.self()), &Flow::sink), options.in_place) {}

  void run() {
    Printer printer(options_);
    const multiedge::Statistics before = station_.endpoint().statistics();
    const double start = now();
    for (const std::size_t bytes : options_.sizes) {
      const Measurement measurement = measure(Layout(bytes, options_.shift));
      if (station_.self() == 0) printer.print(measurement);
    }
    const double seconds = now() - start;
    const std::string timed_part = (station_.endpoint().statistics() - before).json();
    station_.endpoint().close();

    std::string report = station_.endpoint().statistics().json();
    report.insert(report.rfind('}'),
                  fmt::format(R"(,"roi":{},"roi_seconds":{},"verified":{})", timed_part, seconds,
                              station_.checks() ? "true" : "null"));
    job_.report(report);
  }

 private:
  Measurement measure(const Layout& layout) {
    constexpr std::uint64_t countless = std::numeric_limits<std::uint64_t>::max();
    constexpr double endless = std::numeric_limits<double>::infinity();
    if (options_.count == 0) play(layout, warm_up_seconds(options_.seconds), countless);
    const std::vector<NodeResult> nodes =
        gather(job_, options_.count == 0 ? play(layout, options_.seconds, countless)
                                         : play(layout, endless, options_.count));
    std::uint64_t issued = 0;
    std::uint64_t delivered = 0;
    for (const NodeResult& node : nodes) {
      issued += node.tally.issued;
      delivered += node.tally.delivered;
    }
    if (delivered != issued) {
      throw std::runtime_error(
          fmt::format("{} operations were issued and {} arrived", issued, delivered));
    }
    return {options_.operation, layout.bytes(),    delivered,
            nodes[0].seconds,   station_.checks(), figures_of(nodes)};
  }

  /// Node 0 is an end of every flow, and no flow starts before its clock, so its time covers all.
  NodeResult play(const Layout& layout, double seconds, std::uint64_t most_operations) {
    station_.reset(layout);
    const multiedge::Statistics before = station_.endpoint().statistics();
    Round round{station_,        layout,        options_.operation == "read", options_.hints, 0,
                most_operations, stop_requested};
    if (station_.self() != 0) station_.wait_until([&] { return station_.heard(0, Word::go) > 0; });
    const CpuTime cpu = CpuTime::used();
    const double start = now();
    round.deadline = start + seconds;
    if (station_.self() == 0) {
      for (std::size_t peer = 1; peer < job_.nodes(); ++peer) station_.tell(peer, Word::go, 1);
    }
    if (options_.operation == "write-to-all") {
      run_stream_to_all(round, job_.nodes());
    } else {
      options_.mode == "ping-pong" ? run_ping_pong(round) : run_streams(round, flows_);
    }
    NodeResult result{.seconds = now() - start,
                      .tally = round.tally,
                      .cpu = CpuTime::used() - cpu,
                      .network = (station_.endpoint().statistics() - before).network};
    // The next step blocks on the launcher, where a failed operation would go unnoticed.
    station_.drain();
    result.latency_median_us = round.latencies.quantile_us(0.5);
    result.latency_p99_us = round.latencies.quantile_us(0.99);
    return result;
  }

  Job& job_;
  const NetbenchOptions& options_;
  std::vector<Flow> flows_;
  Station station_;
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) {
  std::signal(SIGUSR1, [](int) { bench::stop_requested = 1; });
  const auto job = multiedge::Job::join();
  try {
    bench::NetbenchOptions options;
    if (options.parse(options.usage(), argc, argv, index(job->self()) == 0)) {
      bench::Netbench(*job, options).run();
    } else {
      job->report("");
    }
  } catch (const std::exception& error) {
    job->fail(error.what());
  }
}
