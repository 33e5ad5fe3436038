// Which cores a node's threads run on.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

namespace multiedge {

/// Logical CPUs, as the operating system numbers them. None: anywhere.
using Cpus = std::vector<unsigned>;
using NumaNode = std::optional<unsigned>;

struct PlacementRequest {
  std::size_t nodes_on_host = 1;
  std::size_t index_on_host = 0;
  std::size_t workers = 1;
  /// For each service thread, where its NIC is attached.
  std::vector<NumaNode> services;
  std::vector<NumaNode> links;
};

struct Placement {
  /// Both are empty unless every worker of every node on the host can have a core.
  std::vector<Cpus> workers;
  std::vector<Cpus> services;
  /// Whether each service thread has a core to itself. If not, they share the node's.
  bool dedicated = false;
  /// For each link, the CPUs near its NIC. The kernel puts a ring near the thread that asks for it.
  std::vector<Cpus> links;
};

/// Plans for the CPUs that the process may use or, if given, for a synthetic hwloc topology.
Placement plan_placement(const PlacementRequest& request, const std::string& synthetic = {});

std::size_t usable_cpus();
void bind_this_thread(const Cpus& cpus);

/// A short time slice lets this thread preempt a computing one when it wakes, from Linux 6.12 on.
/// Older kernels ignore it.
void ask_for_short_slices();

}  // namespace multiedge
