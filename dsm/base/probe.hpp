// The seam that hides measurement: counters, time accounts and spans.
#pragma once

#include "base/records/records.hpp"
#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// An event that has begun, on the stack of its thread.
struct OpenEvent {
  TraceRecord record;
  std::int64_t wait_began_ns = 0;
};

class Probe {
 public:
  virtual ~Probe() = default;

  /// For set-up only.
  virtual Counter& counter(std::string_view name) = 0;
  /// Books the calling worker's time to `activity`, and returns what to `resume` afterwards.
  virtual Activity enter(Activity activity) = 0;
  virtual void resume(Activity outer) = 0;
  /// The wait for data that has just begun does not make the current fault a miss.
  virtual void forget_data_wait() = 0;
  virtual void begin(OpenEvent& event) = 0;
  virtual void end(OpenEvent& event) = 0;

  /// Tells the simulator what the protocol does to a page. `step` and `detail` are constants.
  void note(Page page, std::string_view step, std::string_view detail = {}) {
    if (follows_pages_) [[unlikely]]
      on_page_step(page, step, detail);
  }

 protected:
  virtual void on_page_step(Page /*page*/, std::string_view /*step*/, std::string_view /*detail*/) {
  }

  bool follows_pages_ = false;
};

/// The probe of the node that this process is, for benchmarks of it. The runtime defines this.
Probe& node_probe();

/// Books the calling worker's time to `activity` while it lives.
class Booked {
 public:
  Booked(Probe& probe, Activity activity) : probe_(probe), outer_(probe.enter(activity)) {}
  ~Booked() { probe_.resume(outer_); }
  Booked(const Booked&) = delete;
  Booked& operator=(const Booked&) = delete;

 private:
  Probe& probe_;
  Activity outer_;
};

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
