// Real nodes on the simulated network, driven in virtual time.
#pragma once

#include <functional>

#include "link/pump.hpp"
#include "sim/network.hpp"

namespace multiedge {

struct SimulationPlan {
  std::size_t nodes = 2;
  NetworkPlan network{};
  Tuning tuning{};
  std::string_view scheduler = "wd";
  std::uint64_t seed = 1;
  /// Starts every connection's numbers just short of 2^32.
  bool wraps_soon = false;
};

class Simulation final : public Clock {
 public:
  struct Host {
    Host(Simulation& simulation, const SimulationPlan& plan, NodeId id);

    Services services;
    std::vector<Rail> rails;
    Context context;
    Node node;
    Pump pump;
    /// The host is descheduled until then.
    Time stopped_until{};
    /// The host's program. It runs whenever the engine has, and at `program_due`.
    std::function<void()> program;
    Time program_due = never;
  };

  Simulation(Pool& pool, const SimulationPlan& plan);

  Time now() const override { return network_.now(); }
  SimulatedNetwork& network() { return network_; }
  Host& host(std::size_t node) { return *hosts_[node]; }
  Node& node(std::size_t node) { return hosts_[node]->node; }
  /// Gives every node a region 0 of zeros, before it runs.
  void add_heaps(std::size_t bytes);
  Bytes heap(std::size_t node) { return heaps_[node]; }

  /// Runs until `done`; false if `limit` passes first, or nothing is left to happen.
  bool run_until(Predicate done, Time limit = 20s);
  void run_for(Time time);
  Status wait(std::size_t node, Handle handle);
  /// Summed over the nodes.
  NetworkCounters totals() const;

 private:
  Time due(std::size_t node) const;
  void run_host(std::size_t node);

  Pool& pool_;
  SimulatedNetwork network_;
  std::unique_ptr<Scheduler> scheduler_;
  std::vector<std::vector<std::byte>> heaps_;
  std::vector<std::unique_ptr<Host>> hosts_;
  std::vector<Time> engine_due_;
};

}  // namespace multiedge
