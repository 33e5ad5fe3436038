// Joins one link to the node: takes frames from the link, and empties its outbox into it.
#pragma once

#include "link/intake.hpp"

namespace multiedge {

/// Any thread may call it.
class Port {
 public:
  Port(Node& node, Context& context, const Clock& clock, std::size_t number, Link& link);
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  std::size_t inlets() const { return intakes_.size(); }
  const Inlet& inlet(std::size_t number) const { return intakes_[number]->inlet(); }
  /// These two are `Intake`'s, for one of the link's inlets. Returns whether there were frames.
  bool receive(std::size_t inlet, Time before, bool patient);
  void glance(std::size_t inlet, Time before);
  /// Offers the link a batch, unless another thread is doing so. Returns whether any frame left.
  bool send();
  std::size_t backlog() const { return rail_.outbox.size(); }

  /// The link has signalled an error.
  void check_soon() { advance_to(check_at_, Time::zero()); }
  void run_timer(Time now);
  Time deadline() const;

  /// From now on no frame is sent, and those that arrive are only counted.
  void stop();
  LinkCounters counters() const;
  std::uint64_t frames_to(NodeId node) const { return frames_to_[destination(node)]; }
  Link& link() const { return link_; }

 private:
  void publish_drained();
  bool send_batch();
  /// Fills `batch_` with a run, or else with single frames, and returns how many frames that is.
  std::size_t prepare_batch(std::span<Outgoing* const> queued, bool is_run);
  void count_sent(std::span<Outgoing* const> frames, bool is_run);
  void stop_runs();
  bool should_drop(Link::Obstacle obstacle, std::size_t frame_bytes);

  Node& node_;
  Pool& pool_;
  Rail& rail_;
  const Clock& clock_;
  Link& link_;
  std::atomic<bool> stopped_ = false;
  std::atomic<Time> check_at_ = never;

  std::vector<std::unique_ptr<Intake>> intakes_;

  std::atomic<bool> sending_ = false;
  std::atomic<bool> takes_runs_ = link_.facts().runs != Runs::off;
  std::array<Link::Frame, wire::max_run_frames> batch_;
  std::size_t sealed_frames_ = 0;  ///< at the front of the outbox
  std::atomic<Time> retry_at_ = never;
  Time retry_interval_;
  std::size_t sent_since_retry_ = 0;
  Time stuck_since_ = never;
  std::size_t stuck_bytes_ = 0;  ///< the size of the frame that the link would not take
  Counter tx_frames_;
  Counter tx_bytes_;
  Counter tx_drops_;
  Counter tx_batches_;
  Counter tx_runs_;
  Counter tx_run_frames_;
  std::array<std::uint64_t, max_destinations> frames_to_{};
};

}  // namespace multiedge
