#include "launch/node.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <array>
#include <cstdlib>

#include "system.hpp"

namespace edgedsm::command {
namespace {

namespace control = multiedge::control;

void set_variable(const char* name, std::size_t number) {
  checked(::setenv(name, std::to_string(number).c_str(), 1), "cannot set a variable");
}

void prepare_process(const Launch& launch, std::size_t node, int socket, pid_t launcher) {
  // If the launcher and its parent are killed together, only the kernel is left to end this node.
  ::prctl(PR_SET_PDEATHSIG, static_cast<unsigned long>(SIGKILL));
  if (::getppid() != launcher) ::_exit(status::failure);

  checked(::fcntl(socket, F_SETFD, 0), "cannot pass on the control channel");
  set_variable(control::socket_variable, socket);
  set_variable(control::node_variable, node);
  set_variable(control::nodes_variable, launch.nodes);
  set_variable(control::nodes_on_host_variable, launch.nodes_here);
  set_variable(control::index_on_host_variable, node - launch.first_node);
  if (node != 0) {
    const Descriptor nothing(
        checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"));
    checked(::dup2(nothing.get(), STDIN_FILENO), "cannot close stdin");
  }
  ::sigprocmask(SIG_SETMASK, &launch.signal_mask, nullptr);
}

}  // namespace

NodeProcess start_node(const Launch& launch, std::size_t node) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()),
          "cannot make a control channel");
  auto channel = std::make_unique<control::Channel>(ends[0]);
  const control::Channel far_end(ends[1]);
  checked(::fcntl(channel->socket(), F_SETFL, O_NONBLOCK), "cannot make a control channel");

  const pid_t launcher = ::getpid();
  const pid_t id = checked(::fork(), "cannot start a node");
  if (id != 0) return {id, std::move(channel)};
  try {
    prepare_process(launch, node, far_end.socket(), launcher);
    launch.cluster.become_node(node, launch.program, launch.arguments);
  } catch (const std::exception& error) {
    far_end.send_failure(error.what());
  }
  ::_exit(status::not_executable);
}

}  // namespace edgedsm::command
