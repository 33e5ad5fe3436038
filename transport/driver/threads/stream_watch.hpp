// Tells a stream of frames that need no answer from requests whose sender is waiting. Waking a
// receive thread costs both ends about as much as a frame, so during a stream the thread takes
// short naps, from which no frame wakes it.
#pragma once

#include <algorithm>
#include <utility>

#include "core/units.hpp"

namespace multiedge {

class StreamWatch {
 public:
  /// The kernel's timer slack may make a nap twice as long.
  static constexpr Time nap = 50us;

  void on_pass(bool received, bool sent) {
    received_ |= received;
    sent_ |= sent;
  }
  /// Call it once each time that the thread has run out of work.
  bool should_nap(Time now) {
    const bool flowing = std::exchange(received_, false) && now - idle_at_ < 8 * nap;
    const bool answered = std::exchange(sent_, false);
    idle_at_ = now;
    // Even a stream is acknowledged now and then, so one answer only lowers the score.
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
