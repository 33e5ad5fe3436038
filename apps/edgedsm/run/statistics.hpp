// Joins the nodes' reports into the statistics of a run, as docs/statistics.md describes them.
#pragma once

#include <string>

#include "launch/outcome.hpp"
#include "run/options.hpp"
#include "virtual_time/projection.hpp"

namespace edgedsm::command {

struct RunStatistics {
  std::string json;
  /// The closing table. Empty unless every node reported.
  std::string summary;
};

/// A report that cannot be read fails the `outcome`.
RunStatistics gather_statistics(RunOptions& options, Outcome& outcome,
                                const std::string& sharing_json, const Projection& projection = {});

}  // namespace edgedsm::command
