#include "core/send_queue.hpp"

namespace multiedge {

static_assert(sizeof(QueuedFrame) + wire::max_frame_bytes <= Pool::block_bytes[3]);

void SendQueue::append_borrowed(wire::Record first, ConstBytes payload, std::size_t part_bytes) {
  Pool::Batch blocks(pool_);
  queued_bytes_ += payload.size();
  for (wire::Record record = first; !payload.empty(); record.offset += part_bytes) {
    void* block = blocks.allocate(sizeof(QueuedFrame) + sizeof record, payload.size() / part_bytes);
    QueuedFrame& frame = add_frame(block, sizeof record);
    frame.tail = payload.first(std::min(part_bytes, payload.size()));
    place(frame, record, frame.tail.size());
    payload = payload.subspan(frame.tail.size());
  }
  seal();
}

void SendQueue::mark_sent() {
  if (unsent_ == open_) seal();
  unsent_ = unsent_->next;
  ++next_to_send_;
}

void SendQueue::drop_oldest(Pool::Batch& blocks) {
  QueuedFrame* frame = std::exchange(oldest_, oldest_->next);
  queued_bytes_ -= frame->used + frame->tail.size();
  blocks.release(frame, sizeof(QueuedFrame) + frame->capacity);
}

void SendQueue::clear() {
  Pool::Batch blocks(pool_);
  while (oldest_ != nullptr) drop_oldest(blocks);
  unsent_ = open_ = nullptr;
  next_to_send_ = next_;
}

QueuedFrame& SendQueue::add_frame(void* block, std::size_t capacity) {
  auto* frame = new (block) QueuedFrame;
  frame->capacity = static_cast<std::uint16_t>(capacity);
  frame->sequence = next_;
  ++next_;
  (oldest_ == nullptr ? oldest_ : newest_->next) = frame;
  newest_ = frame;
  if (unsent_ == nullptr) unsent_ = frame;
  return *frame;
}

}  // namespace multiedge
