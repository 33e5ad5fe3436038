// Where one worker's time goes.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

inline constexpr std::size_t activity_count = 5;
/// Nanoseconds for each activity.
using Times = std::array<std::int64_t, activity_count>;

std::int64_t clock_ns(clockid_t clock);
inline std::int64_t now_ns() { return clock_ns(CLOCK_MONOTONIC); }
/// When the calling worker's activity last changed; in another thread, now.
std::int64_t activity_began_ns();
/// Now, which the end of the calling worker's activity, straight after, need not read again.
std::int64_t activity_ends_ns();
/// Books the calling worker's time to `activity`, and returns what to `resume_activity` afterwards.
Activity enter_activity(Activity activity);
void resume_activity(Activity outer);
/// Whether the calling thread has waited for data since it last asked.
bool take_data_wait();

/// Every instant belongs to exactly one activity. Time without a worker is booked to none.
class TimeAccount {
 public:
  /// Makes this the calling thread's account, which `TimeAs` then books to, starting with compute.
  void attach();
  void detach();
  /// Returns the activity that this one replaces.
  Activity switch_to(Activity activity);
  /// Reads the clock for a `switch_to` that must follow at once: `totals` waits until it has.
  std::int64_t begin_change();
  /// The totals up to `instant_ns`. Any thread may ask.
  Times totals(std::int64_t instant_ns) const;
  /// For the account's own thread.
  std::int64_t since_ns() const { return since_ns_; }

 private:
  /// Books the time so far, and goes on with `activity`, or with none.
  void change(Activity activity, bool running);

  /// A sequence lock, so that the worker pays for no mutex: odd while it changes the rest.
  std::atomic<std::uint64_t> changes_{0};
  std::int64_t changing_at_ns_ = 0;
  std::atomic<bool> running_{false};
  std::atomic<Activity> activity_{Activity::compute};
  std::atomic<std::int64_t> since_ns_{0};
  std::array<std::atomic<std::int64_t>, activity_count> totals_{};
};

}  // namespace edgedsm
