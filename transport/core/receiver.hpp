// The receiving half of a connection: what has arrived, and what the peer must be told of it.
#pragma once

#include "core/arrivals.hpp"
#include "core/context.hpp"
#include "core/per_link.hpp"
#include "core/receive_window.hpp"
#include "multiedge/statistics.hpp"

namespace multiedge {

class Receiver {
 public:
  Receiver(const Context& context, Sequence first, NetworkCounters& counters);

  /// Takes note of any frame. Returns its number if the caller must now perform its records and
  /// call `on_performed`.
  std::optional<Sequence> on_frame(const wire::Frame& frame, Time now);
  void on_performed(wire::Kind lane, Sequence frame, Time now);
  ReceiveWindow& requests() { return lanes_[0].window; }

  Time deadline() const;
  /// Returns whether a frame was found lost.
  bool on_timer(Time now);

  /// The acknowledgement stays where it is until `thaw`.
  void freeze() { frozen_ = true; }
  void thaw();
  bool is_frozen() const { return frozen_; }

  /// Puts the acknowledgement into a frame that is about to be sent.
  void acknowledge(wire::Header& header);
  bool owes_report() const { return ack_due_ || gaps_due_ || report_due_; }
  bool owes_nack() const { return nack_due_; }
  /// Links on which a probe waits for its answer.
  LinkMask take_probed() { return std::exchange(probed_, 0); }
  /// Links that have delivered a frame since the last report.
  LinkMask heard() const { return heard_; }
  void report(wire::Report& report, Time now);

 private:
  struct Lane {
    ReceiveWindow window;
    /// The sender waits to hear that the frames before these have been performed.
    Sequence first_asked{};
    Sequence last_asked{};
  };

  void on_link_frame(const wire::Header& header, Time now);
  void ask(Lane& lane, Sequence frame);
  void answer_asks(Lane& lane);
  void owe_ack(Time now);
  Time ack_deadline() const;

  const Context& context_;
  NetworkCounters& counters_;
  std::array<Lane, wire::lanes> lanes_;
  PerLink<Arrivals> arrivals_;

  Time patience_;  ///< how long a gap on a link may stay open
  Time least_patience_;
  Time gap_deadline_ = never;
  bool has_lost_ = false;

  Sequence acknowledged_;  ///< of the requests
  bool frozen_ = false;
  bool ack_due_ = false;     ///< any frame will do
  bool gaps_due_ = false;    ///< any frame will do, unless frames are missing
  bool report_due_ = false;  ///< only a report will do
  bool nack_due_ = false;
  LinkMask probed_ = 0;
  LinkMask heard_ = 0;
  Time owed_since_ = never;
  Time last_data_at_{};
  Time last_report_at_{};
};

}  // namespace multiedge
