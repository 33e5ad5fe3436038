// The absolute time limit that a timed call of POSIX takes.
#pragma once

#include <algorithm>
#include <chrono>
#include <ctime>
#include <optional>

#include "core/core.hpp"
#include "edgedsm/fabric.hpp"

namespace edgedsm::distribute {

/// For a wait on a private object: the kernel cannot read a time limit on a protected page.
inline const timespec* private_copy(const timespec* time) {
  static constinit thread_local timespec copy{};
  return is_shared(time) ? &(copy = *time) : time;
}

class Deadline {
 public:
  /// One that never comes.
  Deadline() = default;
  /// So is this one, if `time` is null.
  Deadline(clockid_t clock, const timespec* time) : clock_(clock) {
    if (time != nullptr) time_ = *time;
  }
  static Deadline past() { return after({}); }
  static Deadline after(const timespec& time) {
    Deadline deadline(CLOCK_MONOTONIC, &time);
    deadline.start_ = deadline.now();
    return deadline;
  }

  bool is_valid() const {
    return !time_ || (time_->tv_nsec >= 0 && time_->tv_nsec < 1'000'000'000 &&
                      (clock_ == CLOCK_REALTIME || clock_ == CLOCK_MONOTONIC));
  }
  /// Empty if it never comes. Call it from the program's side, which sees the job's clocks.
  std::optional<Duration> left() const {
    if (!time_) return std::nullopt;
    return std::max(duration_of(*time_) - (now() - start_), Duration::zero());
  }

 private:
  static Duration duration_of(const timespec& time) {
    // Programs say "for ever" with the largest number, which must not overflow.
    constexpr std::chrono::seconds longest = std::chrono::years(200);
    return std::clamp(std::chrono::seconds(time.tv_sec), {}, longest) + Duration(time.tv_nsec);
  }
  Duration now() const {
    timespec time{};
    clock_gettime(clock_, &time);
    return duration_of(time);
  }

  clockid_t clock_ = CLOCK_MONOTONIC;
  std::optional<timespec> time_;
  Duration start_{};
};

}  // namespace edgedsm::distribute
