// How a job ended.
#pragma once

#include <string>
#include <vector>

#include "cluster.hpp"

namespace edgedsm::command {

struct Outcome {
  int status = 0;
  /// The node and the cause. Empty if and only if the status is 0.
  std::string failure;
  /// From the start of the nodes to the end of the last.
  double seconds = 0;
  /// What each node reported, in JSON; empty if it did not.
  std::vector<std::string> reports;
  /// The last counters that each node posted while it ran, which stand in for a missing report.
  std::vector<std::string> partial_reports;
  ClusterCounters kernel;

  /// The first failure stands: later ones are its effects.
  void fail(int new_status, std::string cause) {
    if (status != 0) return;
    status = new_status;
    failure = std::move(cause);
  }
};

}  // namespace edgedsm::command
