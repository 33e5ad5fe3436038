#include "driver/threads/placement.hpp"

#include <hwloc.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <stdexcept>

namespace multiedge {
namespace {

using Topology = std::unique_ptr<hwloc_topology, decltype(&hwloc_topology_destroy)>;

Topology load_topology(const std::string& synthetic) {
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) throw std::runtime_error("hwloc cannot start");
  Topology topology(raw, &hwloc_topology_destroy);
  hwloc_topology_set_cache_types_filter(raw, HWLOC_TYPE_FILTER_KEEP_NONE);
  const int described =
      synthetic.empty()
          ? hwloc_topology_set_flags(
                raw, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING)
          : hwloc_topology_set_synthetic(raw, synthetic.c_str());
  if (described != 0 || hwloc_topology_load(raw) != 0) {
    throw std::runtime_error("hwloc cannot read the topology: use --bind-threads off");
  }
  return topology;
}

Cpus cpus_of(const hwloc_obj* object) {
  Cpus cpus;
  if (object == nullptr) return cpus;
  for (int cpu = -1; (cpu = hwloc_bitmap_next(object->cpuset, cpu)) >= 0;) {
    cpus.push_back(static_cast<unsigned>(cpu));
  }
  return cpus;
}

hwloc_obj_t find(const Topology& topology, NumaNode node) {
  return node ? hwloc_get_numanode_obj_by_os_index(topology.get(), *node) : nullptr;
}

/// Cores are dealt to the host's nodes like cards, so each gets some near every NIC, and no two
/// choose the same without having to agree.
std::vector<hwloc_obj_t> deal_cores(const Topology& topology, const PlacementRequest& request) {
  const int depth = hwloc_get_type_or_below_depth(topology.get(), HWLOC_OBJ_CORE);
  const std::size_t each = hwloc_get_nbobjs_by_depth(topology.get(), depth) / request.nodes_on_host;
  std::vector<hwloc_obj_t> cores;
  for (std::size_t i = 0; i < each; ++i) {
    const auto core = static_cast<unsigned>(i * request.nodes_on_host + request.index_on_host);
    cores.push_back(hwloc_get_obj_by_depth(topology.get(), depth, core));
  }
  return cores;
}

Cpus take_core(std::vector<hwloc_obj_t>& cores, const hwloc_obj* near) {
  auto core = std::ranges::find_if(cores, [&](const hwloc_obj* candidate) {
    return near == nullptr || hwloc_bitmap_intersects(candidate->cpuset, near->cpuset) != 0;
  });
  if (core == cores.end()) core = cores.begin();
  Cpus cpus = cpus_of(*core);
  cores.erase(core);
  return cpus;
}

}  // namespace

Placement plan_placement(const PlacementRequest& request, const std::string& synthetic) {
  Placement placement;
  placement.links.resize(request.links.size());
  const std::size_t threads = request.workers + request.services.size();
  const bool any_near = std::ranges::any_of(request.links, &NumaNode::has_value);
  // Reading the topology takes a while, and a crowded host has many nodes that would each do it.
  if (synthetic.empty() && !any_near && request.workers * request.nodes_on_host > usable_cpus()) {
    return placement;
  }
  const Topology topology = load_topology(synthetic);
  for (std::size_t link = 0; link < request.links.size(); ++link) {
    placement.links[link] = cpus_of(find(topology, request.links[link]));
  }
  std::vector<hwloc_obj_t> cores = deal_cores(topology, request);
  if (cores.size() < request.workers) return placement;
  placement.dedicated = cores.size() >= threads;
  // Left to itself, the kernel wakes a service thread on the core of the node that sent the frame.
  Cpus whole_share;
  for (const hwloc_obj* core : cores) std::ranges::copy(cpus_of(core), back_inserter(whole_share));
  for (const NumaNode near : request.services) {
    placement.services.push_back(placement.dedicated ? take_core(cores, find(topology, near))
                                                     : whole_share);
  }
  // Workers send and receive frames too, so they also gain from being near a NIC.
  const hwloc_obj* first_nic = request.links.empty() ? nullptr : find(topology, request.links[0]);
  for (std::size_t worker = 0; worker < request.workers; ++worker) {
    placement.workers.push_back(take_core(cores, first_nic));
  }
  return placement;
}

std::size_t usable_cpus() {
  cpu_set_t set;
  const bool known = sched_getaffinity(0, sizeof set, &set) == 0;
  return known ? static_cast<std::size_t>(CPU_COUNT(&set)) : CPU_SETSIZE;
}

void bind_this_thread(const Cpus& cpus) {
  if (cpus.empty()) return;
  // hwloc could do this too, but it calls malloc.
  cpu_set_t set;
  CPU_ZERO(&set);
  for (const unsigned cpu : cpus) CPU_SET(cpu, &set);
  sched_setaffinity(0, sizeof set, &set);
}

void ask_for_short_slices() {
  struct {
    std::uint32_t size = 48;
    std::uint32_t policy = SCHED_OTHER;
    std::uint64_t flags = 0;
    std::int32_t nice = getpriority(PRIO_PROCESS, 0);
    std::uint32_t priority = 0;
    std::uint64_t runtime_ns = 500'000;
    std::array<std::uint64_t, 2> unused{};
  } attributes;
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace multiedge
