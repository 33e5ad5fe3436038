// One lane's frames, from the packing of their records until the peer has performed them.
#pragma once

#include "core/pool.hpp"
#include "core/units.hpp"
#include "wire/format.hpp"

namespace multiedge {

/// A data frame as its sender keeps it. Its records follow it in memory.
struct QueuedFrame {
  enum class State : std::uint8_t { unsent, in_flight, lost, arrived };

  QueuedFrame* next = nullptr;
  Sequence sequence;
  Sequence after;                    ///< the frames before this one must be performed first
  std::uint64_t last_operation = 0;  ///< the last that ends here, or zero
  ConstBytes tail;                   ///< the last record's payload, in the caller's memory
  std::uint32_t result_bytes = 0;    ///< what its reads and atomics bring back
  std::uint16_t capacity = 0;
  std::uint16_t used = 0;

  State state = State::unsent;
  bool timed = false;  ///< its acknowledgement is not delayed, so it measures the round trip
  bool has_inner_fence = false;  ///< one of its records waits for an earlier one
  bool ends_loan = false;        ///< the last of a reply that borrows a region's memory
  bool ends_run = false;         ///< while it is in flight, its run has a slot of the peer's ring
  wire::Kind kind{};
  std::uint8_t link = 0;
  Sequence link_sequence;
  /// Its neighbours among the frames that are in flight on its link.
  QueuedFrame* sent_before = nullptr;
  QueuedFrame* sent_after = nullptr;
  Time sent_at{};

  std::byte* records() { return reinterpret_cast<std::byte*>(this + 1); }
  ConstBytes body() const { return {reinterpret_cast<const std::byte*>(this + 1), used}; }
  std::size_t bytes() const { return sizeof(wire::Header) + used + tail.size(); }
};

/// Records are performed in their order within a frame, so a fence only has to order frames. The
/// newest frame stays open for more records until it is full or sent.
class SendQueue {
 public:
  SendQueue(Pool& pool, std::size_t frame_bytes, Sequence first)
      : pool_(pool),
        body_bytes_(frame_bytes - sizeof(wire::Header)),
        next_(first),
        next_to_send_(first) {}
  ~SendQueue() { clear(); }
  SendQueue(const SendQueue&) = delete;
  SendQueue& operator=(const SendQueue&) = delete;

  // Packing.

  /// The largest payload of any record.
  std::size_t max_payload() const { return body_bytes_ - sizeof(wire::Record); }
  /// The largest payload of the next record: what the open frame has left if that is at least
  /// `least`, and otherwise what a new frame has.
  std::size_t room(std::size_t least) const {
    return fits(least) ? open_->capacity - open_->used - sizeof(wire::Record) : max_payload();
  }
  bool fits(std::size_t payload_bytes) const {
    return open_ != nullptr &&
           open_->used + sizeof(wire::Record) + payload_bytes <= open_->capacity;
  }
  /// Returns where to put the payload.
  std::byte* append(wire::Record record, std::size_t payload_bytes) {
    if (!fits(payload_bytes)) {
      open_ = &add_frame(pool_.allocate(sizeof(QueuedFrame) + body_bytes_), body_bytes_);
    }
    std::byte* payload = place(*open_, record, payload_bytes);
    open_->used += static_cast<std::uint16_t>(payload_bytes);
    queued_bytes_ += payload_bytes;
    return payload;
  }
  /// Frames of their own, which borrow `payload` in parts of `part_bytes`, each with a record like
  /// `first` but for its offset.
  void append_borrowed(wire::Record first, ConstBytes payload, std::size_t part_bytes);
  void seal() { open_ = nullptr; }
  QueuedFrame& newest() { return *newest_; }

  /// The rest of the current operation waits for every record so far.
  void fence_operation() { after_ = next_; }
  void end_operation(bool forward_fence) {
    if (forward_fence) standing_fence_ = next_;
    after_ = standing_fence_;
  }
  /// Lets the open frame go as it is.
  void release() { released_ = next_; }

  // Sending.

  /// The next frame to send for the first time, if one may go.
  QueuedFrame* sendable() const {
    const bool kept = unsent_ != nullptr && unsent_ == open_ && unsent_->sequence >= released_;
    return kept ? nullptr : unsent_;
  }
  void mark_sent();
  QueuedFrame* oldest() const { return oldest_; }
  void drop_oldest(Pool::Batch& blocks);
  void clear();

  Sequence next() const { return next_; }
  Sequence next_to_send() const { return next_to_send_; }
  Sequence first_unperformed() const { return oldest_ != nullptr ? oldest_->sequence : next_; }
  std::uint64_t unsent_frames() const { return next_ - next_to_send_; }
  /// Sent, and not known to have been performed.
  std::uint64_t unperformed_frames() const { return next_to_send_ - first_unperformed(); }
  std::size_t queued_bytes() const { return queued_bytes_; }

 private:
  QueuedFrame& add_frame(void* block, std::size_t capacity);
  std::byte* place(QueuedFrame& frame, wire::Record record, std::size_t payload_bytes) {
    record.bytes = static_cast<std::uint16_t>(payload_bytes);
    if (frame.used != 0 && after_ > frame.sequence) frame.has_inner_fence = true;
    frame.after = std::max(frame.after, std::min(after_, frame.sequence));
    std::byte* payload = wire::put(frame.records() + frame.used, wire::bytes_of(record));
    frame.used += sizeof record;
    queued_bytes_ += sizeof record;
    return payload;
  }

  Pool& pool_;
  const std::size_t body_bytes_;
  QueuedFrame* oldest_ = nullptr;
  QueuedFrame* unsent_ = nullptr;
  QueuedFrame* newest_ = nullptr;
  QueuedFrame* open_ = nullptr;
  Sequence next_;
  Sequence next_to_send_;
  Sequence released_;
  Sequence standing_fence_;
  Sequence after_;
  std::size_t queued_bytes_ = 0;
};

}  // namespace multiedge
