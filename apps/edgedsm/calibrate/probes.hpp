// Micro-benchmarks on a bare link, with no protocol and no program.
#pragma once

#include "multiedge/config.hpp"
#include "multiedge/job.hpp"
#include "virtual/machine.hpp"

namespace edgedsm::command {

struct Measurement {
  /// Only on node 0.
  multiedge::virtual_time::Machine machine;
  /// Whether either node had to share its core.
  bool disturbed = false;
};

/// Collective, for two nodes.
Measurement measure_machine(multiedge::Job& job, multiedge::Config config);

}  // namespace edgedsm::command
