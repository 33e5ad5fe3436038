// One ssh process, with an agent at its far end.
#pragma once

#include <csignal>

#include "hosts/line.hpp"
#include "hosts/plan.hpp"

namespace edgedsm::command {

class Session {
 public:
  /// Starts ssh with that signal mask. The caller ends and reaps it.
  Session(const Host& host, const HostPlan& plan, const sigset_t& signal_mask);

  Line& line() { return line_; }
  /// Whether an agent of this version has answered.
  bool greeted() const { return greeted_; }
  /// Gives the longest wait in seconds.
  double prepare_wait(std::vector<pollfd>& polled);
  /// Moves bytes. Throws if another version answers.
  void pump();
  /// Throws, with what ssh said, if the agent has gone or is overdue.
  void check_health();

 private:
  struct Pipes {
    Pipe in, out, complaints;
  };
  Session(const Host& host, const HostPlan& plan, const sigset_t& signal_mask, Pipes pipes);
  void read_complaints();
  std::string explained(const std::string& failure);

  double timeout_;
  double started_at_;
  Line line_;
  Inflow complaints_;
  /// The end of what ssh has written to its stderr.
  std::string said_;
  bool greeted_ = false;
};

}  // namespace edgedsm::command
