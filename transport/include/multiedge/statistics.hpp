// The transport's counters.
#pragma once

#include <string>

namespace multiedge {

/// A plain value of fixed size, so a callback can take one.
struct Statistics {
  /// What was counted since `earlier`.
  Statistics operator-(const Statistics& earlier) const;
  /// `{"network": {"data_frames": ...}, "links": [{"type": ..., "tx_frames": ...}]}`
  std::string json() const;
};

}  // namespace multiedge
