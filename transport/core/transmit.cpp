// Which frames a connection sends next, and on which links.
#include "core/connection.hpp"

#include "core/invariant.hpp"

namespace multiedge {
namespace {

using State = QueuedFrame::State;
using wire::Kind;

/// A stream asks for one acknowledgement in this many frames, if its windows are wide enough, or in
/// a quarter of a link's window if that is more.
constexpr std::uint32_t frames_per_ack = 64;

}  // namespace

bool Connection::wants_to_transmit() const {
  const auto has_work = [](const Lane& lane) {
    return lane.queue.sendable() != nullptr || lane.lost_frames != 0;
  };
  return refusal_ == Status::ok &&
         (has_work(lanes_[0]) || has_work(lanes_[1]) || receiver_.owes_report() ||
          probes_due_ != 0 || must_ask_for_awaited());
}

void Connection::transmit(Time now) {
  if (refusal_ != Status::ok) return;
  if (!is_outstanding()) probe_timer_.restart(now);
  blocked_ = false;
  for (const Kind kind : {Kind::reply, Kind::request}) resend_lost(kind, now);
  // Reads go first, or a stream of replies in one direction would starve the other direction.
  const QueuedFrame* request = requests().sendable();
  if (request != nullptr && request->result_bytes != 0) send_new(Kind::request, now);
  for (const Kind kind : {Kind::reply, Kind::request}) send_new(kind, now);
  for (std::size_t link = 0; link < paths_.size(); ++link) paths_[link].close_run(outbox(link));
  send_reports(now);
}

void Connection::resend_lost(Kind kind, Time now) {
  Lane& from = lane(kind);
  for (QueuedFrame* frame = from.queue.oldest(); from.lost_frames != 0; frame = frame->next) {
    if (frame->state != State::lost) continue;
    LinkMask open = 0;
    for (std::size_t link = 0; link < paths_.size(); ++link) {
      if (is_alive(link) && paths_[link].has_room()) open |= only(link);
    }
    if (open == 0) {
      blocked_ = true;
      return;
    }
    --from.lost_frames;
    ++counters_.retransmitted_frames;
    // The first copy may yet be acknowledged, and its memory freed, while this one is queued.
    Outgoing& out = Outgoing::make(context_.pool, frame->used + frame->tail.size());
    wire::put(wire::put(out.owned(), frame->body()), frame->tail);
    const std::size_t link = next_in(open, frame->link);
    out.header.asks = asks_for(kind, *frame, paths_[link]) | wire::ack_when_performed;
    send_data(kind, *frame, link, out, now);
    // It goes alone, and so gets through even if something on the way has begun to drop runs.
    paths_[link].close_run(outbox(link));
    frame->timed = false;
  }
}

void Connection::send_new(Kind kind, Time now) {
  Lane& from = lane(kind);
  Pool::Batch blocks(context_.pool);
  while (QueuedFrame* frame = from.queue.sendable()) {
    const auto link = has_credit(from, *frame) ? schedule(*frame) : std::nullopt;
    if (!link) {
      blocked_ = true;
      return;
    }
    mark_sent(from, *frame);
    ++counters_.data_frames;
    Outgoing& out = Outgoing::make_borrowing(blocks, from.queue.unsent_frames() + 1);
    out.body = frame->body();
    out.tail = frame->tail;
    out.header.asks = asks_for(kind, *frame, paths_[*link]);
    send_data(kind, *frame, *link, out, now);
  }
}

bool Connection::has_credit(const Lane& lane, const QueuedFrame& frame) const {
  return frame.sequence - lane.queue.first_unperformed() < context_.tuning.window_frames &&
         results_in_flight_bytes_ + frame.result_bytes <= result_credit_bytes;
}

void Connection::mark_sent(Lane& lane, const QueuedFrame& frame) {
  lane.queue.mark_sent();
  results_in_flight_bytes_ += frame.result_bytes;
  sent_operation_ = std::max(sent_operation_, frame.last_operation);
}

std::optional<std::size_t> Connection::schedule(const QueuedFrame& frame) {
  // With one link there is nothing to choose.
  if (paths_.size() == 1) {
    return live_ != 0 && paths_[0].has_room() ? std::optional<std::size_t>(0) : std::nullopt;
  }
  std::array<std::size_t, max_links> queued_bytes;
  LinkMask usable = (live_ & confined_) != 0 ? live_ & confined_ : live_;
  for (std::size_t link = 0; link < paths_.size(); ++link) {
    queued_bytes[link] = paths_[link].bytes_in_flight();
    // A full link is worth waiting for, unless loss has shrunk its window.
    if (!paths_[link].has_room() && paths_[link].is_congested()) usable &= ~only(link);
  }
  if (usable == 0) return std::nullopt;
  // Each of many threads sends a few frames at a time, which would make a short run on every link.
  const Path& last = paths_[turn_.link];
  const bool fills_run = context_.tuning.has_many_receivers && (usable & only(turn_.link)) != 0 &&
                         last.has_room() && last.run_admits(frame.bytes(), context_.tuning);
  const Turn turn = context_.scheduler.load()->next(
      {usable, std::span(queued_bytes).first(paths_.size()), frame.bytes(), fills_run}, turn_);
  invariant(turn.link < paths_.size() && (usable & only(turn.link)) != 0,
            "a scheduler picks a usable link");
  if (!paths_[turn.link].has_room()) return std::nullopt;
  turn_ = turn;
  return turn.link;
}

std::uint8_t Connection::asks_for(Kind kind, const QueuedFrame& frame, const Path& path) {
  const Lane& from = lane(kind);
  const std::size_t window = context_.tuning.window_frames;
  std::uint8_t asks = 0;

  // Keep the windows open.
  const bool narrow = path.window_frames() < 2 * frames_per_ack;
  const std::size_t spacing = std::max(frames_per_ack, path.window_frames() / 4);
  if (unasked_frames_ + 1 >= std::min(spacing, window / 2) ||
      (narrow && 2 * (path.unasked_frames() + 1) >= path.window_frames())) {
    asks |= wire::ack_on_arrival;
  }
  if (frame.sequence + 1 - from.queue.first_unperformed() == window &&
      from.asked <= from.queue.first_unperformed()) {
    asks |= wire::ack_when_performed;
  }

  // Keep nobody waiting.
  if (kind == Kind::reply) {
    if (frame.sequence < failures_end_ || frame.ends_loan) asks |= wire::ack_when_performed;
  } else if (frame.result_bytes != 0 || must_ask_for_awaited() ||
             (frame.next == nullptr && std::exchange(expects_wait_, false))) {
    asks |= wire::ack_when_performed;
  }
  return asks;
}

bool Connection::must_ask_for_awaited() const {
  return awaited_operation_ <= sent_operation_ &&
         awaited_operation_ > std::max(asked_operation_, completions_.performed());
}

void Connection::send_data(Kind kind, QueuedFrame& frame, std::size_t link, Outgoing& out,
                           Time now) {
  const std::uint8_t asks = out.header.asks;
  const Sequence after = context_.tuning.strict ? frame.sequence : frame.after;
  if (frame.has_inner_fence || context_.tuning.strict) out.header.asks |= wire::inner_fence;
  out.header.kind = kind;
  out.header.sequence = frame.sequence.low();
  out.header.fence_distance =
      static_cast<std::uint16_t>(std::min(frame.sequence - after, wire::max_window_frames));
  address(out, link);
  paths_[link].send(outbox(link), frame, out, context_.tuning);
  frame.kind = kind;
  frame.link = static_cast<std::uint8_t>(link);
  frame.state = State::in_flight;
  frame.sent_at = now;
  frame.timed = asks != 0;
  probe_timer_.on_data_sent(now);

  unasked_frames_ = asks != 0 ? 0 : unasked_frames_ + 1;
  if ((asks & wire::ack_on_arrival) != 0) paths_[link].on_asked();
  if ((asks & wire::ack_when_performed) != 0) {
    lane(kind).asked = std::max(lane(kind).asked, frame.sequence + 1);
    asked_operation_ = std::max(asked_operation_, frame.last_operation);
  }
}

void Connection::send_reports(Time now) {
  bool asking = must_ask_for_awaited();
  if (!asking && probes_due_ == 0 && !receiver_.owes_report()) return;
  const LinkMask probes = std::exchange(probes_due_, 0);
  LinkMask links = probes | receiver_.take_probed();
  if ((links & live_) == 0 && (asking || receiver_.owes_report())) {
    // A link that has just delivered a frame is the likeliest to carry one back.
    const LinkMask heard = receiver_.heard() & live_;
    report_link_ = next_in(heard != 0 ? heard : live_ != 0 ? live_ : all_links(), report_link_);
    links |= only(report_link_);
  }
  const bool nack = receiver_.owes_nack();
  wire::Report report;
  receiver_.report(report, now);

  for (; links != 0; links &= links - 1) {
    const auto link = static_cast<std::size_t>(std::countr_zero(links));
    Outgoing& out = Outgoing::make(context_.pool, report.encoded_bytes());
    report.encode(out.owned());
    out.header.kind = Kind::report;
    out.header.sequence = (requests().next_to_send() - 1).low();
    if (!is_alive(link)) out.tail = wire::padding(context_.tuning.frame_bytes - out.bytes());
    const bool probe = (probes & only(link)) != 0;
    if (probe) out.header.asks |= wire::answer_on_this_link;
    if (asking) out.header.asks |= wire::ack_when_performed;
    ++(probe || asking ? counters_.probe_frames
       : nack          ? counters_.nack_frames
                       : counters_.ack_frames);
    address(out, link);
    const Sequence number = paths_[link].send_report(outbox(link), out);
    if (probe) paths_[link].on_probe_sent(number, now);
  }
  if (asking) {
    asked_operation_ = sent_operation_;
    lanes_[0].asked = requests().next_to_send();
  }
}

void Connection::address(Outgoing& frame, std::size_t link) {
  frame.to = terms_.peer;
  frame.header.token = terms_.token_out;
  frame.header.source = static_cast<std::uint8_t>(terms_.self);
  frame.header.link = static_cast<std::uint8_t>(link);
  receiver_.acknowledge(frame.header);
}

std::optional<ConstBytes> Connection::next_local_body() {
  // Replies go first, so that a request is only retired once its failure, if any, is known.
  for (const Kind kind : {Kind::reply, Kind::request}) {
    Lane& from = lane(kind);
    for (Pool::Batch blocks(context_.pool); from.queue.unperformed_frames() != 0;) {
      retire_oldest(from, blocks);
    }
    if (const QueuedFrame* frame = from.queue.sendable()) {
      mark_sent(from, *frame);
      return frame->body();
    }
  }
  return std::nullopt;
}

}  // namespace multiedge
