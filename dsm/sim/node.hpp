// One node's DSM in the simulator: the product's own layers, on the simulated seams.
#pragma once

#include "coherence/built_in.hpp"
#include "coherence/options.hpp"
#include "heap/allocator.hpp"
#include "heap/evictor.hpp"
#include "sim/host.hpp"
#include "sim/scenario.hpp"
#include "sync/atomics.hpp"
#include "sync/barriers.hpp"
#include "sync/lock_sweeper.hpp"
#include "sync/semaphores.hpp"

namespace edgedsm::simulated {

struct Node {
  Node(const Scenario& scenario, multiedge::Simulation& network, Fibers& fibers, Checker& checker,
       NodeId self, std::uint64_t seed, std::function<void(int, const Task&)> begin_here);

  /// Threads that are no workers, and have not ended.
  int other_threads = 0;
  Host host;
  TableMemory memory;
  Messenger messenger;
  Directory directory{messenger, memory};
  DiffSender diffs{messenger, memory};
  ProtocolOptions options;
  ProtocolParts parts{host, host, messenger.probe(), memory, directory, diffs, options};
  std::unique_ptr<Protocol> protocol;
  Locks locks{messenger};
  LockSweeper lock_sweeper{messenger, locks};
  Conditions conditions{messenger, locks};
  Semaphores semaphores{host, memory, locks, conditions};
  Rights rights{messenger, memory, memory, protocol->atomics()};
  Atomics atomics{messenger, memory, locks, rights, directory, protocol->atomics()};
  Teams teams;
  Barriers barriers{messenger, teams};
  Allocator allocator;
  Evictor evictor{{messenger, memory, memory, directory, rights}, allocator.pages().renewal()};
  bool evicts = false;
  /// The node has asked for an eviction that has not begun.
  bool is_short = false;
};

}  // namespace edgedsm::simulated
