// The order in which to visit a tree's children so that each leaf touches the one before it.
#pragma once

#include <bit>

namespace particles {

/// How Hilbert's curve passes through one node: the corner where it enters, and the axis along
/// which its exit lies. A default one serves for the root.
template <int Dimensions>
class HilbertCurve {
 public:
  /// The child that the curve visits at `turn`, as `GridPoint::child_at` numbers them.
  int child(int turn) const { return static_cast<int>(rotated(gray(turn)) ^ entry_); }

  /// The curve's passage through that child.
  HilbertCurve within(int turn) const {
    const auto last_even = static_cast<unsigned>(turn - 1) & ~1U;
    const auto last_odd = static_cast<unsigned>(turn - 1) | 1U;
    HilbertCurve inner;
    inner.entry_ = entry_ ^ (turn == 0 ? 0 : rotated(gray(last_even)));
    inner.axis_ = (axis_ + 1 + (turn == 0 ? 0 : std::countr_one(last_odd))) % Dimensions;
    return inner;
  }

 private:
  static unsigned gray(unsigned number) { return number ^ (number >> 1); }

  unsigned rotated(unsigned corner) const {
    const int shift = (axis_ + 1) % Dimensions;
    return (corner << shift | corner >> (Dimensions - shift)) & ((1U << Dimensions) - 1);
  }

  unsigned entry_ = 0;
  int axis_ = 0;
};

}  // namespace particles
