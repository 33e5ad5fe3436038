// A real node's probe: its counters, histograms, trace and sharing profile.
#pragma once

#include <memory>

#include "base/span.hpp"
#include "multiedge/virtual_time.hpp"
#include "stats/call_sites.hpp"
#include "stats/counter_table.hpp"
#include "stats/false_sharing.hpp"
#include "stats/feed_buffer.hpp"
#include "stats/histogram.hpp"
#include "stats/serial_clock.hpp"
#include "stats/sharing_tracker.hpp"
#include "stats/time_account.hpp"
#include "stats/trap_meter.hpp"
#include "stats/use_sample.hpp"

namespace edgedsm {

class Instruments final : public Probe {
 public:
  /// `tracker` is null unless the launcher wants a sharing profile, and `memory_names` unless it
  /// wants those.
  Instruments(multiedge::Job& job, Waiter& waiter, std::unique_ptr<SharingTracker> tracker,
              std::unique_ptr<MemoryNames> memory_names);

  Counter& counter(std::string_view name) override { return counters.named(name); }
  Activity enter(Activity activity) override { return enter_activity(activity); }
  void resume(Activity outer) override { resume_activity(outer); }
  void forget_data_wait() override { take_data_wait(); }
  void pass_barrier() override {
    multiedge::virtual_time::begin_epoch(waiter_.this_thread().worker);
  }
  void count_step() override { multiedge::virtual_time::count_step(); }
  std::uintptr_t place() override { return call_site(); }
  void begin(OpenEvent& event) override;
  void end(OpenEvent& event) override;
  void copy_arrived(Page page) override {
    if (uses != nullptr) uses->arrived(page);
  }
  void copy_lost(Page page) override {
    if (uses != nullptr) uses->lost(page);
  }
  void meeting(bool begins) override {
    begins ? false_sharing.begin_meeting() : false_sharing.end_meeting();
  }
  void diffed(Page page) override { false_sharing.diffed(page); }
  void noticed(Page page) override { false_sharing.noticed(page); }

  CounterTable counters;
  Histogram miss_latency;
  Histogram lock_latency;
  /// These two are null unless the launcher wants them.
  std::unique_ptr<FeedBuffer> trace;
  std::unique_ptr<SharingTracker> sharing;
  /// For the critical path, and so null in real time.
  std::unique_ptr<MemoryNames> names;
  TrapMeter traps;
  /// Null unless the protocol tells of its copies.
  std::unique_ptr<UseSample> uses;
  SerialClock serial;
  FalseSharing false_sharing{counters.named("falsely_shared_diffs")};

 private:
  Waiter& waiter_;
};

}  // namespace edgedsm
