// When to ask a quiet peer what it has received, and when to stop asking.
#pragma once

#include <algorithm>

#include "core/context.hpp"

namespace multiedge {

/// No timer ever resends data: a peer that is slow looks just like one that has lost a frame. A
/// probe tells the two apart, since it leaves a gap behind a lost frame and none behind a slow one.
class ProbeTimer {
 public:
  explicit ProbeTimer(const Tuning& tuning) : tuning_(tuning) {}

  /// Something is outstanding after a time when nothing was, or has just been acknowledged.
  void restart(Time now) {
    started_at_ = now;
    probes_ = 0;
  }
  void on_data_sent(Time now) { last_data_at_ = now; }
  void on_round_trip(Time time) {
    round_trip_ = round_trip_ == Time::zero() ? time : round_trip_ + (time - round_trip_) / 8;
  }
  void on_loss(Time now) { lossy_until_ = now + 1s; }
  /// The peer has shown that it gets this node's frames.
  void on_answer() {
    answered_ = true;
    silence_ = Time::zero();
  }
  void on_probe(Time now) {
    // Time for which this node was itself stopped does not count against the peer.
    silence_ += std::min(now - started_at_, 2 * longest_interval);
    started_at_ = now;
    probes_ = std::min(probes_ + 1, most_doublings);
    answered_ = false;
  }
  bool has_expired() const { return silence_ >= tuning_.peer_timeout; }

  /// `prompt`: the peer has been asked not to delay its answer.
  Time deadline(bool prompt) const {
    const Time trips = std::min(2 * round_trip_, tuning_.longest_ack_delay());
    const bool hurry = prompt && started_at_ < lossy_until_;
    const Time first =
        hurry ? std::max(trips, Time(250us) * tuning_.crowding) : trips + 2 * tuning_.ack_delay();
    if (probes_ != 0) {
      const Time most = answered_ ? tuning_.strike_interval() : longest_interval;
      return started_at_ + std::min(first * (1 << probes_), most);
    }
    // While data keeps coming, the peer keeps putting off its acknowledgement.
    return first +
           std::clamp(last_data_at_, started_at_, started_at_ + tuning_.longest_ack_delay());
  }

 private:
  static constexpr Time longest_interval = 250ms;
  static constexpr int most_doublings = 12;

  const Tuning& tuning_;
  Time started_at_{};
  Time last_data_at_{};
  Time round_trip_{};
  Time lossy_until_{};
  Time silence_{};
  int probes_ = 0;
  bool answered_ = false;
};

}  // namespace multiedge
