// Where a job's nodes run, and what joins them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace edgedsm::command {

inline constexpr double never = std::numeric_limits<double>::infinity();

/// What the kernel counted on one link of one node.
struct KernelCounters {
  std::uint64_t tx_frames = 0;
  std::uint64_t rx_frames = 0;
  std::uint64_t tx_bytes = 0;
  std::uint64_t rx_bytes = 0;
  /// Frames that the node's full transmit queue refused.
  std::uint64_t queue_drops = 0;
  /// Frames for the node that its switch port had no room for.
  std::uint64_t switch_drops = 0;
};
/// By node, then by link.
using ClusterCounters = std::vector<std::vector<KernelCounters>>;

/// As it stands: this machine, unchanged, with no links of the job's own.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// Makes the calling process, a child of the launcher, into that node's program. Returns only by
  /// throwing.
  [[noreturn]] virtual void become_node(std::size_t node, const std::string& program,
                                        const std::vector<std::string>& arguments);
  /// Does what is due `seconds` after the nodes started, and says when more is due.
  virtual double advance(double /*seconds*/) { return never; }
  virtual ClusterCounters counters() { return {}; }
  virtual void on_node_end(std::size_t /*node*/) {}
  /// Comes before the nodes of a failed job are asked for their counters.
  virtual void on_failure() {}
  /// Whether `advance` has found that no node can ever act again.
  virtual bool is_deadlocked() const { return false; }
};

}  // namespace edgedsm::command
