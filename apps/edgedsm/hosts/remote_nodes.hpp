// Nodes on other hosts, each host's run by an agent that ssh starts.
#pragma once

#include <deque>

#include "hosts/session.hpp"
#include "hosts/streams.hpp"
#include "launch/nodes.hpp"

namespace edgedsm::command {

/// No node starts until every host has answered, with this version, and has found the program.
class RemoteNodes final : public Nodes {
 public:
  /// `command` is as in `Order`. Without `with_input`, stdin is left unread.
  RemoteNodes(const HostPlan& plan, std::vector<std::string> command, const sigset_t& signal_mask,
              bool with_input = true);

  std::size_t count() const override { return host_of_node_.size(); }
  std::string name(std::size_t node) const override;
  void start() override;
  double prepare_wait(std::vector<pollfd>& polled) override;
  void collect(NodeListener& listener) override;
  void send(std::size_t node, multiedge::control::Kind kind, std::string_view body) override;
  void signal(int signal, bool to_group) override;
  void end() override;

 private:
  enum class Stage { connecting, ordered, ready, running, gone };
  struct Site {
    const Host& host;
    std::size_t first_node;
    Session session;
    Stage stage = Stage::connecting;

    bool is_listening() const { return stage != Stage::connecting && stage != Stage::gone; }
  };

  /// With no listener, the nodes' messages and endings are dropped.
  void serve(Site& site, NodeListener* listener);
  void take(Site& site, Note note, NodeListener* listener);
  Order order_for(const Site& site) const;
  bool all_at(Stage stage) const;
  bool relays_input() const;

  const HostPlan& plan_;
  std::vector<std::string> command_;
  sigset_t signal_mask_;
  bool with_input_;
  std::vector<std::size_t> host_of_node_;
  std::deque<Site> sites_;
  InputRelay input_;
  OutputRelay output_;
};

}  // namespace edgedsm::command
