// Linear congruential generators that can start anywhere, so that workers make their own input.
#pragma once

#include <cstdint>

namespace splash {

/// The sequence x <- (multiplier * x + increment) mod 2^bits.
template <std::uint64_t multiplier, std::uint64_t increment, int bits>
class Congruential {
 public:
  explicit constexpr Congruential(std::uint64_t start) : state_(start) {}

  constexpr std::uint64_t next() {
    state_ = multiplier * state_ + increment;
    return state_ & ((std::uint64_t{1} << bits) - 1);
  }
  /// `next`, scaled to [0, 1).
  constexpr double uniform() {
    return static_cast<double>(static_cast<std::int64_t>(next())) / (std::int64_t{1} << bits);
  }
  /// Does the work of `steps` calls of `next`, by repeated squaring of the step.
  constexpr void skip(std::uint64_t steps) {
    for (std::uint64_t scale = multiplier, shift = increment; steps != 0; steps >>= 1) {
      if ((steps & 1) != 0) state_ = scale * state_ + shift;
      shift *= scale + 1;
      scale *= scale;
    }
  }

 private:
  std::uint64_t state_;
};

/// POSIX's generator after `srand48(seed)`: `uniform` is `drand48`, and `whole` is `lrand48`.
class Rand48 : public Congruential<0x5DEECE66D, 0xB, 48> {
 public:
  explicit constexpr Rand48(std::uint32_t seed)
      : Congruential(std::uint64_t{seed} << 16 | 0x330E) {}
  constexpr std::int64_t whole() { return static_cast<std::int64_t>(next() >> 17); }
};

}  // namespace splash
