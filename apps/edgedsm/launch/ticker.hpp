// Shows on a terminal that a long run is alive.
#pragma once

#include "cluster.hpp"

namespace edgedsm::command {

/// It writes at the right margin and puts the cursor back, since the nodes share the terminal.
class Ticker {
 public:
  Ticker(Cluster& cluster, bool wanted);
  ~Ticker();
  Ticker(const Ticker&) = delete;
  Ticker& operator=(const Ticker&) = delete;

  /// Draws if that is due `seconds` after the start, and says when it next is.
  double advance(double seconds);

 private:
  Cluster& cluster_;
  double due_;
  bool drawn_ = false;
};

}  // namespace edgedsm::command
