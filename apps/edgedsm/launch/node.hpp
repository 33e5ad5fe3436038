// Starts one node's process, with a control channel to it.
#pragma once

#include <sys/types.h>

#include <csignal>
#include <memory>
#include <string>
#include <vector>

#include "cluster.hpp"
#include "driver/job/control.hpp"

namespace edgedsm::command {

/// What every node of a job is started with.
struct Launch {
  Cluster& cluster;
  std::size_t nodes;
  /// The consecutive nodes that run on this host.
  std::size_t first_node;
  std::size_t nodes_here;
  std::string program;
  /// The program's name, then its arguments.
  std::vector<std::string> arguments;
  sigset_t signal_mask;
};

struct NodeProcess {
  pid_t id;
  /// It never blocks. A program that cannot be executed is reported on it as a failure.
  std::unique_ptr<multiedge::control::Channel> channel;
};

NodeProcess start_node(const Launch& launch, std::size_t node);

}  // namespace edgedsm::command
