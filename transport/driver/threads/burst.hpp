// Finds the writes that could have carried `Flags::more`: those that come straight after each
// other.
#pragma once

#include <algorithm>
#include <atomic>

#include "core/units.hpp"

namespace multiedge {

/// Any thread may call it. If several write at the same time, a burst may be misjudged, which costs
/// only time.
class Burst {
 public:
  /// A burst is this many writes, each begun less than `close_gap` after the last has returned.
  static constexpr std::uint32_t least_streak = 4;
  static constexpr Time close_gap = 1us;
  /// Longer writes fill frames by themselves.
  static constexpr std::size_t most_bytes = 4096;

  /// What a write that has been held back needs.
  enum class Step : std::uint8_t {
    nothing,
    set_alarm,  ///< for `deadline`
    send,       ///< all that is held, and put the alarm off to `deadline`
  };

  explicit Burst(Time longest_hold) : longest_hold_(longest_hold) {}

  bool is_on() const { return longest_hold_ != Time::zero(); }
  bool should_hold(Time now) {
    const bool close = now - returned_at_.load(relaxed) < close_gap;
    const std::uint32_t streak = close ? std::min(streak_.load(relaxed) + 1, least_streak) : 0;
    streak_.store(streak, relaxed);
    return streak == least_streak;
  }
  /// Call it after issuing the write. Then, if another thread ends the hold meanwhile, either that
  /// thread sends the write or this call starts a new hold. A writer that keeps writing sends by
  /// itself when half of the hold has passed, so the alarm never has to wake a thread for it.
  Step on_held(Time now) {
    const Time due = deadline_.load();
    if (due != never && due - now > longest_hold_ / 2) return Step::nothing;
    deadline_ = now + longest_hold_;
    return due == never ? Step::set_alarm : Step::send;
  }
  void on_return(Time now) { returned_at_.store(now, relaxed); }

  Time deadline() const { return deadline_.load(); }
  /// Whether the caller must now send what is held.
  bool end_if_due(Time now) {
    Time due = deadline_.load();
    return now >= due && deadline_.compare_exchange_strong(due, never);
  }

 private:
  static constexpr auto relaxed = std::memory_order_relaxed;

  const Time longest_hold_;
  std::atomic<Time> deadline_ = never;
  std::atomic<Time> returned_at_{};
  std::atomic<std::uint32_t> streak_ = 0;
};

}  // namespace multiedge
