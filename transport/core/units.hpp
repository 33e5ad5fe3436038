// Time and sequence numbers.
#pragma once

#include <atomic>
#include <chrono>
#include <compare>
#include <cstdint>

namespace multiedge {

/// A span of time, or a moment as the span since the start of the node's clock.
using Time = std::chrono::nanoseconds;
inline constexpr Time never = Time::max();
using namespace std::chrono_literals;

/// Lowers `deadline` to `time` if that is earlier.
inline void advance_to(std::atomic<Time>& deadline, Time time) {
  Time seen = deadline.load();
  while (time < seen && !deadline.compare_exchange_weak(seen, time)) {
  }
}

/// The number nearest to `near` whose low half is `low`.
constexpr std::uint64_t widen(std::uint32_t low, std::uint64_t near) {
  return near + static_cast<std::uint64_t>(
                    static_cast<std::int32_t>(low - static_cast<std::uint32_t>(near)));
}

/// A frame's number in its lane or on its link. Only the low half, which wraps, is sent.
class Sequence {
 public:
  constexpr Sequence() = default;
  /// Leaves room below, so that no number from the wire widens to less than zero.
  static constexpr Sequence first(std::uint32_t low) {
    return Sequence((std::uint64_t{1} << 32) + low);
  }

  constexpr std::uint32_t low() const { return static_cast<std::uint32_t>(value_); }
  constexpr Sequence nearest(std::uint32_t low) const { return Sequence(widen(low, value_)); }
  constexpr Sequence operator+(std::uint64_t count) const { return Sequence(value_ + count); }
  constexpr Sequence operator-(std::uint64_t count) const { return Sequence(value_ - count); }
  constexpr std::uint64_t operator-(Sequence earlier) const { return value_ - earlier.value_; }
  constexpr Sequence& operator++() {
    ++value_;
    return *this;
  }
  constexpr auto operator<=>(const Sequence&) const = default;

 private:
  constexpr explicit Sequence(std::uint64_t value) : value_(value) {}
  std::uint64_t value_ = 0;
};

}  // namespace multiedge
