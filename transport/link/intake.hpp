// Hands the frames of one receive queue to the node.
#pragma once

#include "link/clock.hpp"
#include "link/counter.hpp"
#include "link/link.hpp"
#include "node/node.hpp"

namespace multiedge {

/// Any thread may call it. For `before`, any time before the call will do.
class Intake {
 public:
  Intake(Node& node, const Clock& clock, std::size_t link, const Link::Facts& facts, Inlet& inlet)
      : node_(node), clock_(clock), link_(link), facts_(facts), inlet_(inlet) {}

  struct Taken {
    bool any = false;
    bool trouble = false;  ///< the link's `check` is needed
  };
  /// Takes a batch. Unless `patient`, it leaves alone what another thread is busy with.
  Taken receive(Time before, bool patient);
  /// If no frames wait, records that the queue was drained at `before`. It takes no frames.
  void glance(Time before);
  /// Every frame that had arrived by this time has been handed over.
  Time drained_at() const {
    // Acquire: pairs with the release in `note_drained`, which follows the handing over.
    return drained_at_.load(std::memory_order_acquire);
  }
  /// Whether frames have been taken from the kernel, but not yet by the node.
  bool has_left_frames() const { return left_frames_; }

  /// From now on frames are only counted.
  void stop();
  void count(LinkCounters& counters) const;
  const Inlet& inlet() const { return inlet_; }

 private:
  std::size_t hand_over(const Inlet::Received& batch, bool patient);
  void note_drained(Time at) { drained_at_.store(at, std::memory_order_release); }

  Node& node_;
  const Clock& clock_;
  const std::size_t link_;
  const Link::Facts& facts_;
  Inlet& inlet_;

  std::mutex receiving_;
  bool stopped_ = false;
  std::atomic<bool> left_frames_ = false;
  std::atomic<Time> drained_at_{};
  Time lap_began_at_{};
  std::size_t lap_frames_ = 0;
  Counter frames_;
  Counter bytes_;
  Counter runs_;
  Counter run_frames_;
};

}  // namespace multiedge
