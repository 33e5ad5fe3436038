// Where one worker's time goes.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <ctime>
#include <memory>

#include "edgedsm/protocol.hpp"
#include "stats/site_table.hpp"

namespace edgedsm {

inline constexpr std::size_t activity_count = 9;
/// What takes time from a worker that computes. Their accounts come after the activities'.
enum class Loss : std::uint8_t { traps = activity_count, serving, preempted };
inline constexpr std::size_t account_count = activity_count + 3;
inline constexpr std::array<const char*, account_count> account_names{
    "compute", "data",      "lock", "barrier", "protocol", "atomics",
    "calls",   "condition", "idle", "traps",   "serving",  "preempted"};
/// Nanoseconds for each account.
using Times = std::array<std::int64_t, account_count>;

/// The host's own clock, also in virtual time.
std::int64_t host_clock_ns(clockid_t clock);
/// The job's clock, which may be virtual.
std::int64_t clock_ns(clockid_t clock);
inline std::int64_t now_ns() { return clock_ns(CLOCK_MONOTONIC); }
/// When the calling worker's activity last changed; in another thread, now.
std::int64_t activity_began_ns();
/// Now, which the end of the calling worker's activity, straight after, need not read again.
std::int64_t activity_ends_ns();
/// Books the calling worker's time to `activity`, and returns what to `resume_activity` afterwards.
Activity enter_activity(Activity activity);
void resume_activity(Activity outer);
/// The calling thread's next change of activity comes after a trap that took this long.
void note_trap(std::int64_t ns);
/// The calling thread's next change of activity serves a fault of that instruction.
void note_fault(std::uintptr_t instruction, bool is_falsely_shared);
/// The calling worker is about to leave that barrier.
void note_barrier(std::uintptr_t barrier, std::uint16_t parties, bool laden);
/// Whether the calling thread has waited for data since it last asked.
bool take_data_wait();

/// Every instant belongs to exactly one account. Time without a worker is booked to none.
class TimeAccount {
 public:
  /// Makes this the calling thread's account, which `Booked` then books to, starting with compute.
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
  /// For the account's own thread: why it has left the program's code.
  Absence::Key& reason() { return absence_.key; }
  /// Where the worker last left the program's code. Any thread may ask.
  std::uintptr_t last_site() const { return last_site_.load(std::memory_order_relaxed); }
  /// Null if the worker has never run. Any thread may ask.
  const SiteTable* sites() const { return sites_; }

 private:
  /// Books the time so far, and goes on with `activity`, or with none.
  void change(Activity activity, bool running);
  /// Books a span of computing, less what the worker has lost in it.
  void book_computing(std::int64_t ns, std::int64_t trap_ns);
  void add(auto account, std::int64_t ns);
  /// Keeps track of the absence from the program's code that this change begins, continues or ends.
  void follow_absence(Activity ended, Activity activity, std::int64_t now);

  /// A sequence lock, so that the worker pays for no mutex: odd while it changes the rest.
  std::atomic<std::uint64_t> changes_{0};
  std::int64_t changing_at_ns_ = 0;
  std::atomic<bool> running_{false};
  std::atomic<Activity> activity_{Activity::compute};
  std::atomic<std::int64_t> since_ns_{0};
  std::array<std::atomic<std::int64_t>, account_count> totals_{};
  /// Preemption is reported in lumps, which may be longer than the span that they end.
  std::int64_t unbooked_preemption_ns_ = 0;
  Absence absence_;
  std::atomic<std::uintptr_t> last_site_{0};
  std::unique_ptr<SiteTable> own_sites_;
  std::atomic<const SiteTable*> sites_{nullptr};
};

}  // namespace edgedsm
