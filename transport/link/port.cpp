#include "link/port.hpp"

#include <sched.h>

#include <algorithm>

#include "core/invariant.hpp"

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
      link_(link),
      retry_interval_(shortest_retry) {
  intakes_.push_back(std::make_unique<Intake>(node, clock, number, link.facts(), link));
  for (Inlet* inlet : link.more_inlets()) {
    intakes_.push_back(std::make_unique<Intake>(node, clock, number, link.facts(), *inlet));
  }
}

Port::~Port() { rail_.outbox.pop(pool_, backlog()); }

bool Port::receive(std::size_t inlet, Time before, bool patient) {
  const Intake::Taken taken = intakes_[inlet]->receive(before, patient);
  if (taken.trouble) advance_to(check_at_, before + check_interval);
  publish_drained();
  return taken.any;
}

void Port::glance(std::size_t inlet, Time before) {
  intakes_[inlet]->glance(before);
  publish_drained();
}

void Port::publish_drained() {
  Time drained_at = never;
  for (const auto& intake : intakes_) drained_at = std::min(drained_at, intake->drained_at());
  // Two threads may store in either order, since an earlier time is still a true one.
  rail_.drained_at.store(drained_at, std::memory_order_release);
}

Time Port::deadline() const {
  if (std::ranges::any_of(intakes_, &Intake::has_left_frames)) return Time::zero();
  return std::min(retry_at_.load(), check_at_.load());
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
  std::array<Outgoing*, wire::max_run_frames> oldest;
  const auto queued = std::span(oldest).first(rail_.outbox.peek(oldest));
  if (queued.empty()) return false;
  if (stopped_) {
    tx_drops_ += queued.size();
    rail_.outbox.pop(pool_, queued.size());
    return true;
  }
  const bool is_run = queued.front()->run_goes_on && takes_runs_;
  const auto batch = std::span(batch_).first(prepare_batch(queued, is_run));
  const Link::Sent sent = is_run ? link_.send_run(batch) : link_.send(batch);
  count_sent(queued.first(sent.frames), is_run);
  std::size_t gone = sent.frames;
  if (sent.obstacle == Link::Obstacle::no_runs) {
    stop_runs();
  } else if (sent.obstacle != Link::Obstacle::none &&
             should_drop(sent.obstacle, queued[gone]->header.length)) {
    gone += is_run ? batch.size() : 1;
    tx_drops_ += gone - sent.frames;
  }
  sealed_frames_ = std::max(sealed_frames_, batch.size()) - gone;
  rail_.outbox.pop(pool_, gone);
  return gone != 0;
}

std::size_t Port::prepare_batch(std::span<Outgoing* const> queued, bool is_run) {
  std::size_t count = 0;
  for (std::size_t bytes = 0; Outgoing* frame : queued) {
    bytes += frame->bytes();
    if (!is_run && (count == Link::batch_frames || bytes > most_batch_bytes ||
                    (frame->run_goes_on && takes_runs_))) {
      break;
    }
    if (count >= sealed_frames_) {
      wire::seal(frame->header, frame->body, frame->tail, link_.facts().checksum);
    }
    batch_[count++] = {frame->to,
                       {wire::bytes_of(frame->header), frame->body, frame->tail,
                        wire::padding(frame->padding_bytes)}};
    if (is_run && !frame->run_goes_on) break;
  }
  invariant(!is_run || !queued[count - 1]->run_goes_on, "a run reaches the link whole");
  return count;
}

void Port::count_sent(std::span<Outgoing* const> frames, bool is_run) {
  const Link::Facts& facts = link_.facts();
  std::size_t bytes =
      frames.size() * (facts.overhead_bytes + (is_run ? facts.run_overhead_bytes : 0));
  for (const Outgoing* frame : frames) {
    bytes += frame->header.length + frame->padding_bytes;
    ++frames_to_[destination(frame->to)];
    if (frame->header.length >= stuck_bytes_) stuck_since_ = never;
  }
  tx_batches_ += 1;
  tx_frames_ += frames.size();
  tx_bytes_ += bytes;
  sent_since_retry_ += frames.size();
  if (!is_run || frames.empty()) return;
  tx_runs_ += 1;
  tx_run_frames_ += frames.size();
}

void Port::stop_runs() {
  takes_runs_ = false;
  node_.notice("edgedsm: the kernel, a device or a route refuses runs, so frames go one by one\n");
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
  for (const auto& intake : intakes_) intake->stop();
  while (sending_.exchange(true)) sched_yield();
  while (send_batch()) {
  }
  sending_ = false;
}

LinkCounters Port::counters() const {
  LinkCounters counters{.type = link_.facts().type,
                        .tx_frames = tx_frames_.get(),
                        .tx_bytes = tx_bytes_.get(),
                        .kernel_drops = link_.kernel_drops(),
                        .tx_drops = tx_drops_.get(),
                        .tx_batches = tx_batches_.get(),
                        .tx_runs = tx_runs_.get(),
                        .tx_run_frames = tx_run_frames_.get(),
                        .runs = name_of(takes_runs_ ? link_.facts().runs : Runs::off)};
  for (const auto& intake : intakes_) intake->count(counters);
  return counters;
}

}  // namespace multiedge
