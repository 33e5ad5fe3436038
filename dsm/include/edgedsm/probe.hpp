// The seam that hides measurement: counters, time accounts and the history of a page.
#pragma once

#include <atomic>
#include <string_view>

#include "edgedsm/pages.hpp"

namespace edgedsm {

class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.fetch_add(amount, std::memory_order_relaxed); }
  std::uint64_t value() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

enum class Activity : std::uint8_t {
  compute,
  data,
  lock,
  barrier,
  protocol,
  atomics,
  calls,
  condition,
  idle
};

struct OpenEvent;

class Probe {
 public:
  virtual ~Probe() = default;

  /// The counter that the statistics show under `dsm`. It is made on first use, so call this only
  /// during set-up.
  virtual Counter& counter(std::string_view name) = 0;
  /// Books the calling worker's time to `activity`, and returns what to `resume` afterwards.
  virtual Activity enter(Activity activity) = 0;
  virtual void resume(Activity outer) = 0;

  /// Adds a step to the page's history, which the simulator prints when a seed fails. `step` and
  /// `detail` must be constants.
  void note(Page page, std::string_view step, std::string_view detail = {}) {
    if (follows_pages_) [[unlikely]]
      on_page_step(page, step, detail);
  }

  // The runtime uses the rest for its histograms, traces and projections.
  /// The wait for data that has just begun does not make the current fault a miss.
  virtual void forget_data_wait() {}
  /// The calling thread has come to a barrier, or takes a lock or runs an atomic.
  virtual void pass_barrier() {}
  virtual void count_step() {}
  /// The place in the program from which the calling worker has entered the runtime.
  virtual std::uintptr_t place() { return 0; }
  virtual void begin(OpenEvent& /*event*/) {}
  virtual void end(OpenEvent& /*event*/) {}

  /// A copy of the page has been fetched and is still closed, or this node has lost its copy. The
  /// runtime estimates from these how many copies go unused. The caller holds the page's lock.
  virtual void copy_arrived(Page /*page*/) {}
  virtual void copy_lost(Page /*page*/) {}

  // The runtime finds false sharing with these.
  /// This node begins or ends its part in a barrier between nodes.
  virtual void meeting(bool /*begins*/) {}
  /// This node has sent a diff of the page.
  virtual void diffed(Page /*page*/) {}
  /// This node has read another's write notice for the page.
  virtual void noticed(Page /*page*/) {}

 protected:
  virtual void on_page_step(Page /*page*/, std::string_view /*step*/, std::string_view /*detail*/) {
  }

  bool follows_pages_ = false;
};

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

}  // namespace edgedsm
