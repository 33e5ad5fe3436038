#include "link/port.hpp"

#include <sched.h>

namespace multiedge {
namespace {

constexpr Time shortest_retry = 25us;
constexpr Time longest_retry = 2ms;
/// How long a link may take no frame before its frames are dropped, so that they can be found lost
/// and sent another way.
constexpr Time patience_when_full = 200ms;
constexpr Time patience_when_dropping = 15ms;
constexpr Time check_interval = 100ms;
/// Batches stay small, so that bytes read for the checksum are still cached when the kernel copies
/// them.
constexpr std::size_t most_batch_bytes = 64 * 1024;

}  // namespace

Port::Port(Node& node, Context& context, const Clock& clock, std::size_t number, Link& link)
    : node_(node),
      pool_(context.pool),
      rail_(context.rails[number]),
      clock_(clock),
      number_(number),
      link_(link),
      retry_interval_(shortest_retry),
      frames_to_(node.peers().size()) {}

Port::~Port() { rail_.outbox.pop(pool_, backlog()); }

bool Port::receive(Time before, bool patient) {
  std::unique_lock lock(receiving_, std::defer_lock);
  if (patient) {
    lock.lock();
  } else if (!lock.try_lock()) {
    return false;
  }
  const Link::Received batch = link_.receive();
  if (batch.trouble) advance_to(check_at_, before + check_interval);
  std::size_t taken = 0;
  if (!batch.frames.empty()) {
    const Time now = clock_.now();
    for (const ConstBytes frame : batch.frames) {
      if (!stopped_ && !node_.receive(number_, frame, now, patient)) break;
      rx_bytes_ += link_.facts().overhead_bytes + frame.size();
      ++taken;
    }
    rx_frames_ += taken;
    link_.release(taken);
    left_frames_ = taken < batch.frames.size();
  }
  // A busy ring may never be found empty. But once as many frames as it holds (a lap) have been
  // taken, all that arrived before the lap began are gone, so it counts as drained up to then.
  lap_frames_ += taken;
  const bool empty = batch.drained && taken == batch.frames.size();
  if (empty || lap_frames_ >= link_.facts().capacity_frames + Link::batch_frames) {
    rail_.drained_at.store(empty ? before : lap_began_at_, std::memory_order_release);
    lap_began_at_ = before;
    lap_frames_ = 0;
  }
  return taken != 0;
}

void Port::glance(Time before) {
  const std::unique_lock lock(receiving_, std::try_to_lock);
  if (!lock || left_frames_ || link_.has_frames()) return;
  rail_.drained_at.store(before, std::memory_order_release);
}

bool Port::send() {
  // Whoever sends looks at the outbox again afterwards, so a thread that is turned away here can
  // count on that for the frames it has pushed.
  while (backlog() != 0 && retry_at_.load() == never && !sending_.exchange(true)) {
    const bool sent = send_batch();
    sending_ = false;
    if (sent) return true;
  }
  return false;
}

bool Port::send_batch() {
  std::array<Outgoing*, Link::batch_frames> queued;
  std::size_t count = rail_.outbox.peek(queued);
  if (count == 0) return false;
  if (stopped_) {
    tx_drops_ += count;
    rail_.outbox.pop(pool_, count);
    return true;
  }
  for (std::size_t i = 0, bytes = 0; i < count; ++i) {
    Outgoing& frame = *queued[i];
    bytes += frame.bytes();
    if (bytes > most_batch_bytes) {
      count = i;
      break;
    }
    if (i >= sealed_frames_) wire::seal(frame.header, frame.body, frame.tail);
    batch_[i] = {frame.to, {wire::bytes_of(frame.header), frame.body, frame.tail}};
  }
  const Link::Sent sent = link_.send(std::span(batch_).first(count));
  tx_batches_ += 1;
  tx_frames_ += sent.frames;
  sent_since_retry_ += sent.frames;
  for (const Outgoing* frame : std::span(queued).first(sent.frames)) {
    tx_bytes_ += link_.facts().overhead_bytes + frame->header.length;
    ++frames_to_[index(frame->to)];
    if (frame->header.length >= stuck_bytes_) stuck_since_ = never;
  }
  std::size_t gone = sent.frames;
  if (sent.obstacle != Link::Obstacle::none &&
      should_drop(sent.obstacle, queued[gone]->header.length)) {
    tx_drops_ += 1;
    ++gone;
  }
  sealed_frames_ = std::max(sealed_frames_, count) - gone;
  rail_.outbox.pop(pool_, gone);
  return gone != 0;
}

bool Port::should_drop(Link::Obstacle obstacle, std::size_t frame_bytes) {
  const Time now = clock_.now();
  if (obstacle == Link::Obstacle::refused) {
    advance_to(check_at_, now + check_interval);
    return true;
  }
  if (stuck_since_ == never) {
    stuck_since_ = now;
    stuck_bytes_ = frame_bytes;
  }
  const bool full = obstacle == Link::Obstacle::buffer_full;
  if (now - stuck_since_ >= (full ? patience_when_full : patience_when_dropping)) return true;
  // Look again about as often as the link makes room for a few frames.
  const std::size_t sent = std::exchange(sent_since_retry_, 0);
  if (sent == 0) retry_interval_ = std::min(retry_interval_ * 2, longest_retry);
  if (sent > 3) retry_interval_ = std::max(retry_interval_ / 2, shortest_retry);
  retry_at_ = now + retry_interval_;
  return false;
}

void Port::run_timer(Time now) {
  if (Time due = retry_at_.load(); now >= due) retry_at_.compare_exchange_strong(due, never);
  if (Time due = check_at_.load(); now >= due && check_at_.compare_exchange_strong(due, never)) {
    if (!link_.check()) advance_to(check_at_, now + check_interval);
  }
}

void Port::stop() {
  stopped_ = true;
  const std::lock_guard lock(receiving_);
  while (sending_.exchange(true)) sched_yield();
  while (send_batch()) {
  }
  sending_ = false;
}

LinkCounters Port::counters() const {
  return {.type = link_.facts().type,
          .tx_frames = tx_frames_.get(),
          .rx_frames = rx_frames_.get(),
          .tx_bytes = tx_bytes_.get(),
          .rx_bytes = rx_bytes_.get(),
          .kernel_drops = link_.kernel_drops(),
          .tx_drops = tx_drops_.get(),
          .tx_batches = tx_batches_.get()};
}

}  // namespace multiedge
