// The table that ends a run.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "run/options.hpp"

namespace edgedsm::command {

/// Sums over all nodes, by the names in the statistics.
struct Summary {
  /// A name that is missing counts as zero.
  using Sums = std::map<std::string, double>;

  std::optional<double> roi_seconds;
  std::optional<bool> verified;
  /// The job ended early, and was counted as far as it had come.
  bool partial = false;
  Sums time;
  Sums network;
  std::vector<Sums> links;

  std::string table(const RunOptions& options) const;
};

}  // namespace edgedsm::command
