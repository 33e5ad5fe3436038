// The sender's view of one link to one peer: its congestion window and its health.
#pragma once

#include "core/context.hpp"
#include "core/run.hpp"
#include "core/send_queue.hpp"
#include "core/units.hpp"

namespace multiedge {

class Path {
 public:
  explicit Path(const Terms& terms)
      : next_(terms.first_out()),
        seen_(next_),
        settled_(next_),
        limit_(terms.link_window_frames),
        window_(limit_),
        run_limit_(terms.link_window_runs) {}

  /// Numbers a report, and queues it.
  Sequence send_report(Outbox& outbox, Outgoing& report);
  /// Whether every frame sent has left this node.
  bool has_departed(const Outbox& outbox) const { return outbox.has_departed(last_ticket_); }

  // Data frames.

  /// Numbers `out`, which carries `frame`, and adds it to the open run or starts another.
  void send(Outbox& outbox, QueuedFrame& frame, Outgoing& out, const Tuning& tuning);
  /// Whether a run is open, and has room for such a frame.
  bool run_admits(std::size_t frame_bytes, const Tuning& tuning) const {
    return run_.frames() != 0 && runs_in_flight_ < run_limit_ &&
           run_.admits(frame_bytes, tuning.envelope_bytes);
  }
  /// Queues the open run, if there is one. A run of one frame is a single frame.
  void close_run(Outbox& outbox);
  void on_arrived(QueuedFrame& frame);
  void on_lost(QueuedFrame& frame);
  /// The frames in flight are chained from this one, in the order in which they were sent. A report
  /// has news only of the first few, so its cost does not grow with the window.
  QueuedFrame* first_in_flight() const { return first_in_flight_; }
  /// Whether the peer has seen this frame or one that was sent after it, or never will.
  bool is_passed(const QueuedFrame& frame) const { return frame.link_sequence < seen_ || dead_; }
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
  void on_asked() { unasked_frames_ = unasked_runs_ = 0; }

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
  Sequence number(Outgoing& frame);
  void leave_flight(QueuedFrame& frame);

  Sequence next_;
  Sequence seen_;
  Sequence settled_;
  Outbox::Ticket last_ticket_ = 0;
  Outbox::Ticket last_data_ticket_ = 0;

  QueuedFrame* first_in_flight_ = nullptr;
  QueuedFrame* last_in_flight_ = nullptr;

  std::uint32_t limit_;
  std::uint32_t window_;
  std::uint32_t growth_ = 0;
  std::uint32_t frames_in_flight_ = 0;
  std::uint32_t unasked_frames_ = 0;
  std::size_t bytes_in_flight_ = 0;
  float loss_rate_ = 0;
  Sequence next_cut_;  ///< losses before this frame have already shrunk the window

  Run run_;
  /// A run takes a whole slot of the peer's ring however short it is, so runs have a window of
  /// their own. While that is full, frames go singly.
  std::uint32_t run_limit_;
  std::uint32_t runs_in_flight_ = 0;
  std::uint32_t unasked_runs_ = 0;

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
