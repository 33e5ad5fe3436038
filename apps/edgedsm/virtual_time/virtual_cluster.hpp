// A cluster in virtual time: the nodes are processes of this machine, and the network is a model.
#pragma once

#include "cluster.hpp"
#include "lab/plan.hpp"
#include "virtual/overseer.hpp"
#include "virtual_time/plan.hpp"
#include "virtual_time/reference.hpp"

namespace edgedsm::command {

class VirtualCluster final : public Cluster {
 public:
  /// Measures the lab if it has to, and names the links in `transport`.
  VirtualCluster(const VirtualPlan& plan, const LabPlan& network, std::size_t nodes,
                 multiedge::Config& transport, const Reference& reference);

  [[noreturn]] void become_node(std::size_t node, const std::string& program,
                                const std::vector<std::string>& arguments) override;
  double advance(double seconds) override;
  ClusterCounters counters() override;
  void on_node_end(std::size_t node) override { overseer_.retire(node); }
  void on_failure() override { overseer_.abandon(); }
  bool is_deadlocked() const override { return deadlocked_; }

  const multiedge::virtual_time::Board& board() const { return board_; }

 private:
  std::string library_;
  multiedge::virtual_time::Board board_;
  multiedge::virtual_time::Overseer overseer_{board_};
  double next_look_ = 0;
  bool deadlocked_ = false;
};

}  // namespace edgedsm::command
