// Keeps frames from waking the first receive thread while other threads drive the engine.
//
// A *visit* is a wait or a glance by another thread. During one, the receive thread is *muted*: its
// links are taken out of the set that it sleeps on. Muting and unmuting are system calls, and a
// frame that comes between two visits wakes the thread, which costs as much as several frames. So
// while nearly all visits are closely spaced the thread *lingers*: it stays muted, since another
// visit is likely. If none comes, an alarm unmutes it.
#pragma once

#include <atomic>
#include <mutex>

#include "driver/threads/sleep.hpp"

namespace multiedge {

class Relief {
 public:
  /// A visit earns one credit if it comes less than this after the last.
  static constexpr Time close_gap = 80us;
  /// The thread lingers while the credit covers one gap in which the alarm might have to unmute it.
  static constexpr std::uint32_t price_of_a_gap = 32;
  static constexpr std::uint32_t most_credit = 512;
  /// The longest that frames can lie unseen after a visit.
  static constexpr Time longest_linger = 300us;
  /// Glances count as visits, one in each interval, until there has been no traffic for this long.
  static constexpr Time glance_interval = 2us;
  static constexpr Time attention_span = 200us;

  enum class Kind : std::uint8_t { none, plain, lingering };

  /// The thread sleeps on `bed`, of which `sources` is a member.
  Relief(const WatchSet& bed, const WatchSet& sources, Kind kind);

  void begin_wait(Time now);
  void end_wait(Time now);
  /// A waiter calls the first before it sleeps without watching the links, and the second after.
  void step_aside();
  void step_in();
  bool has_waiters() const { return waiters_ != 0; }

  bool wants_glances() const { return attentive_.load(std::memory_order_relaxed); }
  /// Returns whether the caller must drive the engine once.
  bool on_glance(Time now);
  void on_traffic(Time now);

  /// For the receive thread, each time it wakes and whenever the alarm is overdue.
  void check_alarm(Time now);
  bool is_overdue(Time now) const { return alarm_.has_rung(now); }

 private:
  void count_visit(Time now);
  void leave(Time now);
  void mute(bool muted);

  const WatchSet& bed_;
  const WatchSet& sources_;
  const bool is_on_;
  const bool may_linger_;
  Alarm alarm_;
  std::mutex mutex_;
  std::atomic<int> waiters_ = 0;
  bool muted_ = false;
  std::atomic<bool> attentive_ = false;
  std::atomic<Time> left_at_{};
  std::atomic<Time> traffic_at_{};
  std::uint32_t credit_ = 0;
};

}  // namespace multiedge
