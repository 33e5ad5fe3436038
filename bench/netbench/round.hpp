// One node's part in one run of one size.
#pragma once

#include <csignal>
#include <cstdint>
#include <vector>

#include "common/payload.hpp"
#include "common/timing.hpp"
#include "netbench/station.hpp"

namespace bench {

/// Bytes go from the memory of `source` to that of `sink`, whichever of them issues.
struct Flow {
  std::size_t source;
  std::size_t sink;
};

/// What one node saw.
struct Tally {
  std::uint64_t issued = 0;
  std::uint64_t delivered = 0;
  /// Messages that only gave slots back to a writer.
  std::uint64_t credits = 0;
  double issue_seconds = 0;
  double check_seconds = 0;
  /// The longest time between two deliveries.
  double stall_seconds = 0;
};

struct Round {
  Station& station;
  const Layout& layout;
  bool reads;
  /// Whether operations inside a batch carry `Flags::more`.
  bool hints;
  /// No more is issued after this time, this many operations in a flow, or once `stop` is set.
  double deadline;
  std::uint64_t most_operations;
  const volatile std::sig_atomic_t& stop;

  Tally tally;
  Samples latencies;

  bool is_over(std::uint64_t issued, double time) const {
    return issued >= most_operations || (issued > 0 && (time >= deadline || stop != 0));
  }
};

/// One operation at a time between nodes 0 and 1.
void run_ping_pong(Round& round);
/// Operations back to back. A source returns only once it knows that all it sent was checked.
void run_streams(Round& round, const std::vector<Flow>& flows);
/// The same from node 0 to all others, with one write for them all.
void run_stream_to_all(Round& round, std::size_t nodes);

}  // namespace bench
