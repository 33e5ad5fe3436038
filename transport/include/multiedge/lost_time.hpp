// Time that the transport takes from a thread which is not waiting for it.
#pragma once

#include <chrono>

namespace multiedge {

struct LostTime {
  /// The thread drove the engine itself, in `Endpoint::glance`.
  std::chrono::nanoseconds serving{};
  /// A service thread had its core. In real time this comes in lumps, for several wake-ups at once.
  std::chrono::nanoseconds preempted{};
};

/// What the calling thread has lost since it last asked. Cheap, and safe in a signal handler.
LostTime take_lost_time();

}  // namespace multiedge
