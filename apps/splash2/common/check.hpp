// The outcome of comparing a result with what it should be.
#pragma once

#include <cmath>

namespace splash {

/// The largest magnitude of the errors that it is shown. Unlike `std::max`, it keeps a NaN.
class WorstError {
 public:
  void add(double error) {
    if (std::isnan(error) || std::abs(error) > worst_) worst_ = std::abs(error);
  }
  double value() const { return worst_; }
  bool within(double limit) const { return worst_ <= limit; }

 private:
  double worst_ = 0;
};

}  // namespace splash
