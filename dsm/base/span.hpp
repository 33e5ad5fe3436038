// Events that last a while, for the histograms, the trace and the sharing profile.
#pragma once

#include "base/records/records.hpp"
#include "edgedsm/probe.hpp"

namespace edgedsm {

/// An event that has begun, on the stack of its thread.
struct OpenEvent {
  TraceRecord record;
  std::int64_t wait_began_ns = 0;
};

/// The probe of the node that this process is, for benchmarks of it. The runtime defines this.
Probe& node_probe();

/// One event of one thread, for the latency histograms, the trace and the sharing profile. It lasts
/// while this lives. A fault or a lock wait takes its start and end from the `Booked` that must
/// come before it, which saves reading the clock.
class Span {
 public:
  Span(Probe& probe, Event event, std::uintptr_t object = 0, std::size_t detail = 0)
      : probe_(probe),
        event_{{.object = object, .detail = static_cast<std::uint16_t>(detail), .event = event}} {
    probe.begin(event_);
  }
  ~Span() { probe_.end(event_); }
  Span(const Span&) = delete;
  Span& operator=(const Span&) = delete;

 private:
  Probe& probe_;
  OpenEvent event_;
};

}  // namespace edgedsm
