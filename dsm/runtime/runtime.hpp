// One node's DSM: its parts, in the order in which they depend on each other.
#pragma once

#include "memory/allocator.hpp"
#include "memory/diff_sender.hpp"
#include "protocol/options.hpp"
#include "runtime/signals.hpp"
#include "runtime/supervisor.hpp"
#include "stats/recorder.hpp"
#include "stats/reporter.hpp"
#include "sync/barriers.hpp"
#include "sync/conditions.hpp"

namespace edgedsm {

struct Runtime {
  /// Collective. Leaves the endpoint ready to connect.
  Runtime(multiedge::Job& own_job, const multiedge::Config& config, Settings own_settings,
          const ProgramImage& image);

  /// Ends the time in which node 0 has shared memory to itself.
  void share_memory();

  multiedge::Job& job;
  Settings settings;
  CounterTable counters;
  Counter& read_faults = counters.named("read_faults");
  Counter& write_faults = counters.named("write_faults");
  /// Guards page states, protections and twins.
  std::mutex mutex;
  AddressSpace memory;
  Probes probes;
  multiedge::Endpoint endpoint;
  Messenger messenger{endpoint};
  Directory directory{messenger, memory, counters, settings};
  DiffSender diffs{messenger, memory, counters, settings.stage("dd", job.nodes()),
                   probes.sharing.get()};
  ProtocolOptions protocol_options{settings};
  std::unique_ptr<Protocol> protocol;
  Locks locks{messenger, counters, settings.stage("nil", job.nodes()),
              static_cast<std::size_t>(settings.lock_ahead)};
  Conditions conditions{messenger, locks, counters};
  Supervisor supervisor{*this};
  Workers workers;
  Barriers barriers{messenger, workers, counters};
  Allocator allocator{memory, directory, locks, messenger, static_cast<std::size_t>(settings.heap)};
  Recorder recorder{messenger, counters, protocol_options, workers, probes};
  Reporter reporter{*this};
  Signals signals{messenger};
};

}  // namespace edgedsm
