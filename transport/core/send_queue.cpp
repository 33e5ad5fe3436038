#include "core/send_queue.hpp"

namespace multiedge {

static_assert(sizeof(QueuedFrame) + wire::max_frame_bytes <= Pool::block_bytes[3]);

void SendQueue::append_borrowed(wire::Record record, ConstBytes payload) {
  QueuedFrame& frame = add_frame(sizeof record);
  place(frame, record, payload.size());
  frame.tail = payload;
  queued_bytes_ += payload.size();
  seal();
}

void SendQueue::mark_sent() {
  if (unsent_ == open_) seal();
  unsent_ = unsent_->next;
  ++next_to_send_;
}

void SendQueue::drop_oldest() {
  QueuedFrame* frame = std::exchange(oldest_, oldest_->next);
  queued_bytes_ -= frame->used + frame->tail.size();
  pool_.release(frame, sizeof(QueuedFrame) + frame->capacity);
}

void SendQueue::clear() {
  while (oldest_ != nullptr) drop_oldest();
  unsent_ = open_ = nullptr;
  next_to_send_ = next_;
}

QueuedFrame& SendQueue::add_frame(std::size_t capacity) {
  auto* frame = new (pool_.allocate(sizeof(QueuedFrame) + capacity)) QueuedFrame;
  frame->capacity = static_cast<std::uint16_t>(capacity);
  frame->sequence = next_;
  ++next_;
  (oldest_ == nullptr ? oldest_ : newest_->next) = frame;
  newest_ = frame;
  if (unsent_ == nullptr) unsent_ = frame;
  return *frame;
}

}  // namespace multiedge
