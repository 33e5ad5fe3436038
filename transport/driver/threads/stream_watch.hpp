// Tells a stream, whose sender waits for nothing, from questions. Each wake-up of a receive thread
// costs both ends about as much as a frame, so a stream is better taken in at intervals.
#pragma once

#include <algorithm>
#include <utility>

#include "core/units.hpp"

namespace multiedge {

class StreamWatch {
 public:
  /// The timer's slack adds up to as much again.
  static constexpr Time nap = 50us;

  void on_pass(bool received, bool sent) {
    received_ |= received;
    sent_ |= sent;
  }
  /// Once for each time that the thread has run out of work.
  bool should_nap(Time now) {
    const bool flowing = std::exchange(received_, false) && now - idle_at_ < 8 * nap;
    const bool answered = std::exchange(sent_, false);
    idle_at_ = now;
    // A stream gets an acknowledgement now and then.
    score_ = !flowing ? 0 : std::clamp(score_ + (answered ? -2 : 1), 0, 6);
    return score_ >= 3;
  }

 private:
  bool received_ = false;
  bool sent_ = false;
  Time idle_at_{};
  int score_ = 0;
};

}  // namespace multiedge
