// Runs a job's nodes from start to end, and judges how each of them ends.
#pragma once

#include <functional>

#include "launch/nodes.hpp"
#include "launch/outcome.hpp"
#include "launch/processes.hpp"
#include "multiedge/feed.hpp"

namespace edgedsm::command {

struct Supervision {
  /// In seconds.
  double timeout = never;
  bool shows_life = true;
  /// Takes the nodes' posts, other than their counters.
  std::function<void(std::size_t node, multiedge::Feed, std::string_view)> on_post;
};

/// When it returns, no process of the job is left.
Outcome supervise(Nodes& nodes, Cluster& cluster, const Watch& watch,
                  const Supervision& supervision);

}  // namespace edgedsm::command
