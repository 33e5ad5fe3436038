// One node's DSM on Linux: its parts, in the order in which they depend on each other.
#pragma once

#include <memory>

#include "coherence/built_in.hpp"
#include "heap/allocator.hpp"
#include "linux/endpoint_fabric.hpp"
#include "linux/memory/address_space.hpp"
#include "linux/signals/signals.hpp"
#include "linux/thread_waiter.hpp"
#include "runtime/idle_nodes.hpp"
#include "runtime/memory_keeper.hpp"
#include "runtime/reporter.hpp"
#include "runtime/spin_watch.hpp"
#include "runtime/supervisor.hpp"
#include "runtime/workers.hpp"
#include "stats/recorder.hpp"
#include "sync/atomics.hpp"
#include "sync/barriers.hpp"
#include "sync/lock_sweeper.hpp"
#include "sync/semaphores.hpp"

namespace edgedsm {

struct Runtime {
  /// Collective. Leaves the endpoint ready to connect.
  Runtime(multiedge::Job& own_job, const multiedge::Config& config, Settings own_settings,
          const ProgramImage& image);

  /// Ends the time in which node 0 has shared memory to itself.
  void share_memory();
  /// False if the fault is not the DSM's.
  bool resolve_fault(const void* address, Signals::Attempt attempt);

  multiedge::Job& job;
  Settings settings;
  Tuning tuning;

  ThreadWaiter waiter{&endpoint, static_cast<int>(tuning.threads_per_node)};
  AddressSpace memory;
  Instruments instruments;
  Counter& read_faults = instruments.counter("read_faults");
  Counter& write_faults = instruments.counter("write_faults");
  /// What the protocol takes for memory: the sharing profile stands in between.
  NodeMemory& pages;
  multiedge::Endpoint endpoint;
  EndpointFabric fabric{endpoint};

  Messenger messenger;
  Directory directory{messenger, pages};
  DiffSender diffs{messenger, pages};
  ProtocolOptions protocol_options{settings};
  ProtocolParts protocol_parts{fabric,    waiter, instruments,     pages,
                               directory, diffs,  protocol_options};
  std::unique_ptr<Protocol> protocol;

  Locks locks{messenger};
  LockSweeper lock_sweeper{messenger, locks};
  Conditions conditions{messenger, locks};
  Semaphores semaphores{waiter, memory, locks, conditions};
  Rights rights{messenger, memory, memory, protocol->atomics()};
  Atomics atomics;
  Teams teams;
  Barriers barriers{messenger, teams};
  Allocator allocator{{messenger, memory, pages, directory, rights}};

  IdleNodes idle_nodes;
  SpinWatch spin_watch;
  Supervisor supervisor{*this};
  Workers workers{teams, messenger, endpoint, [this] { supervisor.need_threads(); }};
  MemoryKeeper memory_keeper{*this};
  Recorder recorder;
  Reporter reporter{*this};
  Signals signals{messenger, [this](const void* address, Signals::Attempt attempt) {
                    return resolve_fault(address, attempt);
                  }};
};

}  // namespace edgedsm
