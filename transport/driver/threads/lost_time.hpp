// The driver's side of `take_lost_time`.
#pragma once

#include "core/units.hpp"

namespace multiedge {

/// The calling thread has served peers for this long.
void note_serving(Time time);

/// Books a service thread's CPU time to the processor that it runs on.
class CoreUse {
 public:
  /// Reading the CPU clock is a system call, so it is read for several sleeps at once.
  void before_sleep();

 private:
  unsigned sleeps_ = 0;
  Time booked_{};
};

}  // namespace multiedge
