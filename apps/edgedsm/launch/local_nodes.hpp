// Nodes that are children of this process.
#pragma once

#include "launch/node.hpp"
#include "launch/nodes.hpp"

namespace edgedsm::command {

/// The caller must also wake for SIGCHLD.
class LocalNodes final : public Nodes {
 public:
  explicit LocalNodes(Launch launch) : launch_(std::move(launch)) {}

  std::size_t count() const override { return launch_.nodes_here; }
  std::string name(std::size_t node) const override;
  void start() override;
  double prepare_wait(std::vector<pollfd>& polled) override;
  void collect(NodeListener& listener) override;
  void send(std::size_t node, multiedge::control::Kind kind, std::string_view body) override;
  void signal(int signal, bool to_group) override;
  void end() override;

 private:
  void serve(std::size_t index, NodeListener& listener);

  Launch launch_;
  /// The id of one that has been reaped is 0.
  std::vector<NodeProcess> processes_;
};

}  // namespace edgedsm::command
