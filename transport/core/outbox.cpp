#include "core/outbox.hpp"

#include "core/invariant.hpp"

namespace multiedge {

static_assert(sizeof(Outgoing) + wire::max_frame_bytes <= Pool::block_bytes[3]);

Outgoing& Outgoing::make(Pool& pool, std::size_t owned_bytes) {
  auto* frame = new (pool.allocate(sizeof(Outgoing) + owned_bytes)) Outgoing;
  frame->owned_bytes = static_cast<std::uint16_t>(owned_bytes);
  frame->body = {frame->owned(), owned_bytes};
  return *frame;
}

Outbox::Ticket Outbox::push(Outgoing& first, Outgoing& last, std::size_t count) {
  const std::lock_guard lock(mutex_);
  (oldest_ == nullptr ? oldest_ : newest_->next) = &first;
  newest_ = &last;
  return pushed_ += count;
}

std::size_t Outbox::peek(std::span<Outgoing*> oldest) {
  const std::lock_guard lock(mutex_);
  std::size_t count = 0;
  for (Outgoing* frame = oldest_; frame != nullptr && count < oldest.size(); frame = frame->next) {
    oldest[count++] = frame;
  }
  return count;
}

void Outbox::pop(Pool& pool, std::size_t count) {
  Pool::Batch blocks(pool);
  const std::lock_guard lock(mutex_);
  invariant(count <= size(), "only frames that are in an outbox leave it");
  for (std::size_t i = 0; i < count; ++i) {
    Outgoing* frame = std::exchange(oldest_, oldest_->next);
    blocks.release(frame, sizeof(Outgoing) + frame->owned_bytes);
  }
  departed_ += count;
}

}  // namespace multiedge
