// A job's running nodes, wherever they are.
#pragma once

#include <poll.h>

#include <string>
#include <string_view>
#include <vector>

#include "driver/job/control.hpp"

namespace edgedsm::command {

class NodeListener {
 public:
  virtual ~NodeListener() = default;
  virtual void on_message(std::size_t node, multiedge::control::Message message) = 0;
  /// Comes after all of the node's messages. `ending` is as `waitpid` gives it.
  virtual void on_ending(std::size_t node, int ending) = 0;
};

/// A failure that is no single node's, such as a lost host, is thrown as an exception.
class Nodes {
 public:
  virtual ~Nodes() = default;

  virtual std::size_t count() const = 0;
  /// As in `node 3` or `node 3 on host beta`.
  virtual std::string name(std::size_t node) const = 0;

  virtual void start() = 0;
  /// Adds what to wait for, and gives the longest wait in seconds.
  virtual double prepare_wait(std::vector<pollfd>& polled) = 0;
  /// Passes on what has happened. It does not wait.
  virtual void collect(NodeListener& listener) = 0;
  virtual void send(std::size_t node, multiedge::control::Kind kind, std::string_view body) = 0;
  /// `to_group` says that the launcher's process group has had it, as from a terminal. Nodes in
  /// that group need no second signal.
  virtual void signal(int signal, bool to_group) = 0;
  /// Ends every process of the job.
  virtual void end() = 0;
};

/// `poll` with a limit in seconds, which may be `never`.
void wait_for(std::vector<pollfd>& polled, double longest_seconds);
/// On a clock that never goes back.
double clock_seconds();

}  // namespace edgedsm::command
