#include "launch/local_nodes.hpp"

#include <fmt/core.h>
#include <sys/wait.h>

#include "launch/processes.hpp"

namespace edgedsm::command {

namespace control = multiedge::control;

std::string LocalNodes::name(std::size_t node) const { return fmt::format("node {}", node); }

void LocalNodes::start() {
  while (processes_.size() < launch_.nodes_here) {
    processes_.push_back(start_node(launch_, launch_.first_node + processes_.size()));
  }
}

double LocalNodes::prepare_wait(std::vector<pollfd>& polled) {
  for (const NodeProcess& process : processes_) {
    const control::Channel& channel = *process.channel;
    if (!channel.open()) continue;
    polled.push_back({.fd = channel.socket(),
                      .events = static_cast<short>(POLLIN | (channel.backlogged() ? POLLOUT : 0))});
  }
  return never;
}

void LocalNodes::collect(NodeListener& listener) {
  for (std::size_t index = 0; index < processes_.size(); ++index) serve(index, listener);
  int ending = 0;
  for (pid_t child = 0; (child = ::waitpid(-1, &ending, WNOHANG)) > 0;) {
    for (std::size_t index = 0; index < processes_.size(); ++index) {
      if (processes_[index].id != child) continue;
      processes_[index].id = 0;
      serve(index, listener);
      listener.on_ending(launch_.first_node + index, ending);
    }
  }
}

void LocalNodes::serve(std::size_t index, NodeListener& listener) {
  control::Channel& channel = *processes_[index].channel;
  channel.flush();
  while (auto message = channel.receive()) {
    listener.on_message(launch_.first_node + index, std::move(*message));
  }
}

void LocalNodes::send(std::size_t node, control::Kind kind, std::string_view body) {
  processes_.at(node - launch_.first_node).channel->send(kind, body);
}

void LocalNodes::signal(int signal, bool to_group) {
  if (to_group) return;
  for (const NodeProcess& process : processes_) {
    if (process.id != 0) ::kill(process.id, signal);
  }
}

void LocalNodes::end() {
  signal(SIGKILL, false);
  end_descendants();
}

}  // namespace edgedsm::command
