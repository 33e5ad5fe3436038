// Joins one link to the node: takes frames from the link, and empties its outbox into it.
#pragma once

#include "link/clock.hpp"
#include "link/link.hpp"
#include "node/node.hpp"

namespace multiedge {

/// Any thread may call it.
class Port {
 public:
  Port(Node& node, Context& context, const Clock& clock, std::size_t number, Link& link);
  ~Port();
  Port(const Port&) = delete;
  Port& operator=(const Port&) = delete;

  /// Hands a batch of frames to the node, and returns whether there were any. `before` is any time
  /// before the call. Unless `patient`, it leaves alone what another thread is busy with.
  bool receive(Time before, bool patient);
  /// If no frames wait, records that the link was drained at `before`. It takes no frames.
  void glance(Time before);
  /// Offers the link a batch, unless another thread is doing so. Returns whether any frame left.
  bool send();
  std::size_t backlog() const { return rail_.outbox.size(); }

  /// The link has signalled an error.
  void check_soon() { advance_to(check_at_, Time::zero()); }
  void run_timer(Time now);
  Time deadline() const {
    return left_frames_ ? Time::zero() : std::min(retry_at_.load(), check_at_.load());
  }

  /// From now on no frame is sent, and those that arrive are only counted.
  void stop();
  LinkCounters counters() const;
  std::uint64_t frames_to(NodeId node) const { return frames_to_[index(node)]; }
  Link& link() const { return link_; }

 private:
  /// Written by one thread at a time, and read by any.
  class Counter {
   public:
    void operator+=(std::uint64_t more) { value_.store(get() + more, std::memory_order_relaxed); }
    std::uint64_t get() const { return value_.load(std::memory_order_relaxed); }

   private:
    std::atomic<std::uint64_t> value_ = 0;
  };

  bool send_batch();
  bool should_drop(Link::Obstacle obstacle, std::size_t frame_bytes);

  Node& node_;
  Pool& pool_;
  Rail& rail_;
  const Clock& clock_;
  const std::size_t number_;
  Link& link_;
  std::atomic<bool> stopped_ = false;
  std::atomic<Time> check_at_ = never;

  std::mutex receiving_;
  std::atomic<bool> left_frames_ = false;  ///< taken from the kernel, but not yet by the node
  Time lap_began_at_{};
  std::size_t lap_frames_ = 0;
  Counter rx_frames_;
  Counter rx_bytes_;

  std::atomic<bool> sending_ = false;
  std::array<Link::Frame, Link::batch_frames> batch_;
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
  std::vector<std::uint64_t> frames_to_;
};

}  // namespace multiedge
