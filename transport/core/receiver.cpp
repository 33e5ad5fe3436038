#include "core/receiver.hpp"

namespace multiedge {
namespace {

// Patience starts out long, so that a network that loses nothing sees no resends. Losses shorten
// it, and a frame that turns up after all lengthens it for good.
constexpr Time first_patience = 4ms;
constexpr Time shortest_patience = 100us;
constexpr Time longest_patience = 16ms;

}  // namespace

Receiver::Receiver(const Context& context, Sequence first, NetworkCounters& counters)
    : context_(context),
      counters_(counters),
      lanes_{{{ReceiveWindow(context.pool, first)}, {ReceiveWindow(context.pool, first)}}},
      arrivals_(context.pool, context.rails.size(), Arrivals(first)),
      patience_(first_patience * context.tuning.crowding),
      least_patience_(shortest_patience),
      acknowledged_(first) {}

std::optional<Sequence> Receiver::on_frame(const wire::Frame& frame, Time now) {
  const wire::Header& header = frame.header;
  on_link_frame(header, now);
  Lane& lane = lanes_[header.kind == wire::Kind::reply ? 1 : 0];
  ReceiveWindow& window = lane.window;
  const Sequence sequence = window.first_unperformed().nearest(header.sequence);
  if (window.is_beyond(sequence)) {
    if (header.kind != wire::Kind::report) ++counters_.corrupt_frames;
    return std::nullopt;
  }
  if ((header.asks & wire::ack_when_performed) != 0) ask(lane, sequence);
  if (header.kind == wire::Kind::report) return std::nullopt;

  if (window.has_arrived(sequence)) {
    ++counters_.duplicate_frames;
    report_due_ = true;
    return std::nullopt;
  }
  if (sequence > window.first_missing()) {
    ++counters_.out_of_order_frames;
    counters_.out_of_order_distance += sequence - window.first_missing();
  }
  window.on_arrival(sequence);
  owe_ack(now);
  if ((header.asks & wire::ack_on_arrival) != 0) gaps_due_ = true;

  const Sequence after = sequence - header.fence_distance;
  if (header.kind == wire::Kind::reply || after <= window.first_unperformed()) return sequence;
  ++counters_.held_frames;
  window.hold(sequence, after, frame);
  return std::nullopt;
}

void Receiver::on_link_frame(const wire::Header& header, Time now) {
  heard_ |= only(header.link);
  if ((header.asks & wire::answer_on_this_link) != 0) {
    probed_ |= only(header.link);
    report_due_ = true;
  }
  Arrivals& arrivals = arrivals_[header.link];
  if (arrivals.on_frame(header.link_sequence, now + patience_)) {
    least_patience_ = std::min(least_patience_ * 4, longest_patience);
    patience_ = std::max(patience_, least_patience_);
  }
  gap_deadline_ = std::min(gap_deadline_, arrivals.deadline());
}

void Receiver::on_performed(wire::Kind kind, Sequence frame, Time now) {
  Lane& lane = lanes_[wire::lane_of(kind)];
  lane.window.on_performed(frame);
  if (!frozen_) acknowledged_ = requests().first_unperformed();
  owe_ack(now);
  answer_asks(lane);
}

void Receiver::ask(Lane& lane, Sequence frame) {
  const Sequence end = frame + 1;
  if (lane.first_asked == Sequence() || end < lane.first_asked) lane.first_asked = end;
  lane.last_asked = std::max(lane.last_asked, end);
  answer_asks(lane);
}

void Receiver::answer_asks(Lane& lane) {
  const Sequence reached = lane.window.first_unperformed();
  if (lane.first_asked == Sequence() || reached < lane.first_asked) return;
  ack_due_ = true;
  lane.first_asked = reached < lane.last_asked ? lane.last_asked : Sequence();
}

void Receiver::owe_ack(Time now) {
  owed_since_ = std::min(owed_since_, now);
  last_data_at_ = now;
}

void Receiver::thaw() {
  frozen_ = false;
  acknowledged_ = requests().first_unperformed();
  ack_due_ = true;
}

Time Receiver::ack_deadline() const {
  if (owed_since_ == never) return never;
  return std::min(last_data_at_ + context_.tuning.ack_delay(),
                  owed_since_ + context_.tuning.longest_ack_delay());
}

Time Receiver::deadline() const {
  return std::min(gap_deadline_, report_due_ ? never : ack_deadline());
}

bool Receiver::on_timer(Time now) {
  if (now >= ack_deadline()) report_due_ = true;
  if (now < gap_deadline_) return false;
  gap_deadline_ = never;
  bool lost = false;
  for (std::size_t link = 0; link < arrivals_.size(); ++link) {
    Arrivals& arrivals = arrivals_[link];
    if (arrivals.is_overdue(now, context_.rails[link].drained_at.load(), has_lost_)) {
      patience_ = std::max(patience_ / 4, least_patience_);
      arrivals.give_up(now + patience_);
      lost = has_lost_ = report_due_ = nack_due_ = true;
    }
    const Time next = arrivals.deadline();
    gap_deadline_ = std::min(gap_deadline_, next > now ? next : now + shortest_patience);
  }
  return lost;
}

void Receiver::acknowledge(wire::Header& header) {
  header.performed = {acknowledged_.low(), lanes_[1].window.first_unperformed().low()};
  ack_due_ = false;
  if (lanes_[0].window.is_contiguous() && lanes_[1].window.is_contiguous()) {
    gaps_due_ = false;
    owed_since_ = never;
  }
}

void Receiver::report(wire::Report& report, Time now) {
  report.links = static_cast<std::uint8_t>(arrivals_.size());
  for (std::size_t link = 0; link < arrivals_.size(); ++link) {
    report.link[link] = arrivals_[link].describe();
    // The slack is for the pass over the links that led to the last report, and began before it.
    if (context_.rails[link].drained_at.load() + 1ms >= last_report_at_) {
      report.drained |= only(link);
    }
  }
  for (std::size_t lane = 0; lane < wire::lanes; ++lane) {
    lanes_[lane].window.describe(report.lane[lane]);
  }
  gaps_due_ = report_due_ = nack_due_ = false;
  heard_ = 0;
  owed_since_ = never;
  last_report_at_ = now;
}

}  // namespace multiedge
