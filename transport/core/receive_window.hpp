// One lane's frames as they arrive: each is performed once, and not before its fence allows.
#pragma once

#include <array>
#include <bitset>

#include "core/pool.hpp"
#include "core/units.hpp"
#include "wire/format.hpp"

namespace multiedge {

/// A frame that waits at a fence, copied out of the link. Its records follow it in memory.
struct HeldFrame {
  HeldFrame* next;
  Sequence sequence;
  std::size_t bytes;
  bool has_inner_fence;

  ConstBytes body() const { return {reinterpret_cast<const std::byte*>(this + 1), bytes}; }
  void release(Pool& pool) { pool.release(this, sizeof(HeldFrame) + bytes); }
};

class ReceiveWindow {
 public:
  ReceiveWindow(Pool& pool, Sequence first)
      : pool_(pool), unperformed_(first), missing_(first), end_(first) {}
  ~ReceiveWindow();
  ReceiveWindow(const ReceiveWindow&) = delete;
  ReceiveWindow& operator=(const ReceiveWindow&) = delete;

  bool is_beyond(Sequence frame) const { return frame >= unperformed_ + size; }
  bool has_arrived(Sequence frame) const { return frame < unperformed_ || arrived_[slot(frame)]; }
  void on_arrival(Sequence frame);
  /// Keeps a copy until the frames before `after` have been performed.
  void hold(Sequence frame, Sequence after, const wire::Frame& whole);
  void on_performed(Sequence frame);
  bool has_unblocked() const { return unblocked_ != nullptr; }
  /// A held frame whose turn has come, for the caller to perform and release; or null.
  HeldFrame* take_unblocked();

  Sequence first_unperformed() const { return unperformed_; }
  Sequence first_missing() const { return missing_; }
  /// Whether `first_unperformed` tells the sender all there is to know.
  bool is_contiguous() const { return unperformed_ == end_; }
  void describe(wire::Report::Lane& lane) const;

 private:
  static constexpr std::size_t size = wire::max_window_frames;
  /// Held frames, by the slot of their `after`.
  using Waiting = std::array<HeldFrame*, size>;
  static std::size_t slot(Sequence frame) { return frame.low() % size; }

  Pool& pool_;
  Sequence unperformed_;
  Sequence missing_;
  Sequence end_;
  std::bitset<size> arrived_;
  std::bitset<size> performed_;
  Waiting* waiting_ = nullptr;
  std::size_t waiting_frames_ = 0;
  HeldFrame* unblocked_ = nullptr;
};

}  // namespace multiedge
