// Turns what the nodes saw in a round into netbench's figures.
#pragma once

#include <span>
#include <vector>

#include "common/printer.hpp"
#include "multiedge/statistics.hpp"
#include "netbench/round.hpp"

namespace bench {

/// Seconds of CPU that the calling thread has used, and that the process's other threads have.
struct CpuTime {
  double caller_user = 0;
  double caller_system = 0;
  double service_user = 0;
  double service_system = 0;

  static CpuTime used();
  CpuTime operator-(const CpuTime& earlier) const;
};

struct NodeResult {
  double seconds = 0;
  Tally tally;
  double latency_median_us = 0;
  double latency_p99_us = 0;
  CpuTime cpu;
  multiedge::NetworkCounters network;
};

std::vector<Figure> figures_of(std::span<const NodeResult> nodes);

}  // namespace bench
