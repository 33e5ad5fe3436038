// The sender's view of one link to one peer: its congestion window and its health.
#pragma once

#include "core/outbox.hpp"
#include "core/send_queue.hpp"
#include "core/units.hpp"

namespace multiedge {

class Path {
 public:
  Path(Sequence first, std::uint32_t window_frames)
      : next_(first),
        seen_(first),
        settled_(first),
        limit_(window_frames),
        window_(window_frames) {}

  /// Numbers a frame and queues it.
  Sequence send(Outbox& outbox, Outgoing& frame);
  /// Whether every frame sent has left this node.
  bool has_departed(const Outbox& outbox) const { return outbox.has_departed(last_ticket_); }

  // Data frames.

  void on_sent(const QueuedFrame& frame);
  void on_arrived(const QueuedFrame& frame);
  void on_lost(const QueuedFrame& frame);
  /// Whether a frame that the last report does not list will never arrive.
  bool has_lost(const QueuedFrame& frame, const Outbox& outbox) const {
    return frame.link_sequence < settled_ || (dead_ && outbox.has_departed(last_data_ticket_));
  }
  bool has_room() const { return frames_in_flight_ < window_; }
  bool is_congested() const { return window_ < limit_; }
  std::uint32_t window_frames() const { return window_; }
  std::size_t bytes_in_flight() const { return bytes_in_flight_; }
  /// Frames in flight that were sent after the last one to ask for an acknowledgement.
  std::uint32_t unasked_frames() const { return std::min(unasked_frames_, frames_in_flight_); }
  void on_asked() { unasked_frames_ = 0; }

  // Health.

  void on_probe_sent(Sequence probe, Time now);
  struct News {
    bool advanced = false;  ///< the peer has seen more of this link's frames
    bool readmitted = false;
    Time probe_sent_at{};  ///< of a probe that this report answers
  };
  News on_report(wire::Report::Link report);

  /// What one report says against a path that has frames in flight.
  struct Evidence {
    bool stalled;  ///< they have left this node and are not waiting at the peer, yet none is seen
    Time heard_through;  ///< the peer has had a frame sent this late, over another link
    Time now;
    Time interval;
  };
  enum class Verdict : std::uint8_t { none, probe, dead };
  Verdict judge(const Evidence& evidence);
  bool is_dead() const { return dead_; }

 private:
  void leave_flight(const QueuedFrame& frame);

  Sequence next_;
  Sequence seen_;
  Sequence settled_;
  Outbox::Ticket last_ticket_ = 0;
  Outbox::Ticket last_data_ticket_ = 0;

  std::uint32_t limit_;
  std::uint32_t window_;
  std::uint32_t growth_ = 0;
  std::uint32_t frames_in_flight_ = 0;
  std::uint32_t unasked_frames_ = 0;
  std::size_t bytes_in_flight_ = 0;
  float loss_rate_ = 0;
  Sequence next_cut_;  ///< losses before this frame have already shrunk the window

  Sequence probe_;
  Time probe_sent_at_ = never;
  Time last_strike_at_{};
  std::uint8_t strikes_ = 0;
  std::uint8_t misjudgements_ = 0;
  /// Round trips in a row that lost frames, and delivered none as long as the shortest of them.
  std::uint8_t black_rounds_ = 0;
  std::size_t black_bytes_ = 0;
  Sequence next_black_round_;
  bool dead_ = false;
  Sequence died_at_;
};

}  // namespace multiedge
