// Keeps frames from waking the first receive thread while other threads drive the engine.
//
// Muting and unmuting it are system calls, and a frame that comes in between wakes it, at the cost
// of several frames. So once visits to the engine have followed each other closely for a while, it
// lingers muted after one, in the hope of another. An alarm ends that if the hope was wrong.
#pragma once

#include <atomic>
#include <mutex>

#include "driver/threads/sleep.hpp"

namespace multiedge {

class Relief {
 public:
  /// Visits follow closely if less than this lies between them.
  static constexpr Time close_gap = 80us;
  /// How many must, before it lingers. Each alarm doubles that, up to the second figure.
  static constexpr std::uint32_t least_streak = 32;
  static constexpr std::uint32_t most_streak = 2048;
  /// The longest that frames can lie unseen after a visit.
  static constexpr Time longest_linger = 300us;
  /// Glances count as visits, one in each interval, until there has been no traffic for this long.
  static constexpr Time glance_interval = 2us;
  static constexpr Time attention_span = 200us;

  /// The thread sleeps on `bed`, of which `sources` is a member.
  Relief(const WatchSet& bed, const WatchSet& sources, bool may_linger);

  void begin_wait(Time now);
  void end_wait(Time now);
  /// A waiter stops driving to sleep, and drives again.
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
  const bool may_linger_;
  Alarm alarm_;
  std::mutex mutex_;
  std::atomic<int> waiters_ = 0;
  bool muted_ = false;
  std::atomic<bool> attentive_ = false;
  std::atomic<Time> left_at_{};
  std::atomic<Time> traffic_at_{};
  std::uint32_t streak_ = 0;
  std::uint32_t needed_streak_ = least_streak;
};

}  // namespace multiedge
