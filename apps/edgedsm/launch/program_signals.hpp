// Passes the signals that the command gets on to a program that takes them.
#pragma once

#include <cstdint>
#include <map>
#include <string_view>

#include "launch/nodes.hpp"
#include "launch/processes.hpp"

namespace edgedsm::command {

/// A signal to the process group, or to every process of a batch job, reaches the local nodes by
/// itself, and must not be sent again. Such a signal comes here twice: directly, and by the parent.
class ProgramSignals {
 public:
  explicit ProgramSignals(Nodes& nodes) : nodes_(nodes) {}

  /// A node's post on `Feed::signals`.
  void take_post(std::string_view post);
  /// False if the program does not take the signal, which must then end the job.
  bool pass_on(const Received& received, double now);
  bool has_passed_on(int signal) const { return (passed_on_ & bit_of(signal)) != 0; }
  /// Sends what is due, and gives the time when more will be.
  double advance(double now);

 private:
  struct Held {
    bool by_parent;
    double due;
  };

  static std::uint64_t bit_of(int signal) { return std::uint64_t{1} << (signal - 1); }

  Nodes& nodes_;
  std::uint64_t taken_ = 0;
  std::uint64_t passed_on_ = 0;
  /// Signals that have come one way, and may still come the other.
  std::map<int, Held> held_;
};

}  // namespace edgedsm::command
