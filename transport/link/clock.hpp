// The time, as those who move frames ask for it: real in the driver, virtual in a simulation.
#pragma once

#include "core/units.hpp"

namespace multiedge {

class Clock {
 public:
  virtual ~Clock() = default;
  virtual Time now() const = 0;
};

}  // namespace multiedge
