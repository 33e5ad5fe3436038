// All that a seed decides about the cluster: its nodes, network, protocol, settings and limits.
#pragma once

#include "base/tuning.hpp"
#include "sim/memory.hpp"

namespace edgedsm::simulated {

struct Scenario {
  /// Some orders of events need many things at once, which independent draws would seldom give.
  enum class Theme : std::uint8_t {
    anything,
    /// Node 0 is the home of all pages, and keeps changing words back while its peers fetch.
    busy_home,
    /// Three or four nodes pass a few words around, and one writer's way to their home is slow.
    slow_diffs,
  };

  /// `library` is the path of a protocol to run in place of the seed's own, or empty.
  Scenario(std::uint64_t seed, const std::string& library);

  std::size_t nodes() const { return network.nodes; }
  std::string describe() const;

  Theme theme;
  multiedge::SimulationPlan network;
  /// With two, callbacks from different peers overlap.
  std::size_t service_fibers;
  /// Each operation leaves in a frame of its own, as when another thread keeps flushing. Only then
  /// do small ones overtake each other.
  bool sends_at_once;
  double delay_odds;

  Settings settings;
  Tuning tuning;
  bool random_policy;
  /// The longest time between two sweeps of a node's locks, or zero if there are none.
  Duration between_sweeps{};
  Layout layout;
  bool forgets_access;

  int threads_per_node;
  int team;
  /// The workers are started one by one, as pthreads are, and hand parts of their work to new ones.
  bool has_loose_workers;
  /// Threads that are no workers, one each on the nodes from 1 on.
  int other_threads;
  /// The program has `volatile` flags, and a library that guards pages for its atomics.
  bool has_plain_flags;
  bool allocates;
};

}  // namespace edgedsm::simulated
