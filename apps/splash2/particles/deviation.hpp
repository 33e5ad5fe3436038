// How far a result is from a reference.
#pragma once

#include <cmath>
#include <cstddef>
#include <limits>

#include "vector.hpp"

namespace particles {

/// Compares many values of one quantity. A value that is not a number is infinitely wrong.
class Deviation {
 public:
  void add(double found, double expected) {
    add_squares((found - expected) * (found - expected), expected * expected);
  }
  template <int Dimensions>
  void add(const Vector<Dimensions>& found, const Vector<Dimensions>& expected) {
    add_squares(squared(found - expected), squared(expected));
  }

  /// The largest error, over the root mean square of the expected values.
  double worst() const { return relative(worst_error_ * static_cast<double>(count_)); }
  /// The relative error in the L2 norm.
  double overall() const { return relative(error_sum_); }

 private:
  void add_squares(double error, double expected) {
    if (std::isnan(error)) error = std::numeric_limits<double>::infinity();
    if (error > worst_error_) worst_error_ = error;
    error_sum_ += error;
    expected_sum_ += expected;
    ++count_;
  }
  double relative(double error) const {
    if (error == 0 || std::isinf(error)) return error;
    return std::sqrt(error / expected_sum_);
  }

  // All of these are squares.
  double worst_error_ = 0;
  double error_sum_ = 0;
  double expected_sum_ = 0;
  std::size_t count_ = 0;
};

}  // namespace particles
