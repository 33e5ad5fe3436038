// What a connection learns from the peer's acknowledgements and reports.
#include "core/connection.hpp"

namespace multiedge {

using State = QueuedFrame::State;

std::optional<Sequence> Connection::on_frame(const wire::Frame& frame, Time now) {
  if (refusal_ != Status::ok) return std::nullopt;
  on_acknowledgement(frame.header, now);
  if (frame.header.kind == wire::Kind::report) {
    wire::Report report;
    if (!report.decode(frame.body) || report.links != paths_.size()) {
      ++counters_.corrupt_frames;
      return std::nullopt;
    }
    on_report(report, now);
  } else if (frame.header.kind == wire::Kind::reply && requests().unperformed_frames() == 0 &&
             replies().oldest() == nullptr) {
    probe_timer_.restart(now);  // only results are outstanding, and they are coming
  }
  return receiver_.on_frame(frame, now);
}

void Connection::on_acknowledgement(const wire::Header& header, Time now) {
  std::array<bool, wire::lanes> advanced{};
  Pool::Batch blocks(context_.pool);
  for (std::size_t i = 0; i < wire::lanes; ++i) {
    SendQueue& queue = lanes_[i].queue;
    const Sequence performed = queue.first_unperformed().nearest(header.performed[i]);
    if (performed > queue.next_to_send()) continue;
    while (queue.first_unperformed() < performed) {
      on_arrived(lanes_[i], *queue.oldest(), now);
      retire_oldest(lanes_[i], blocks);
      advanced[i] = true;
    }
  }
  if (!advanced[0] && !advanced[1]) return;
  unasked_frames_ = std::min(
      unasked_frames_, lanes_[0].queue.unperformed_frames() + lanes_[1].queue.unperformed_frames());
  probe_timer_.on_answer();
  // Progress in one lane must not put off the probe that a stuck frame of the other needs.
  const auto is_moving = [&](std::size_t i) {
    const QueuedFrame* oldest = lanes_[i].queue.oldest();
    return advanced[i] || oldest == nullptr || oldest->state == State::unsent ||
           now - oldest->sent_at < context_.tuning.longest_ack_delay();
  };
  if (is_moving(0) && is_moving(1)) probe_timer_.restart(now);
  if (receiver_.is_frozen() && replies().first_unperformed() >= failures_end_) receiver_.thaw();
}

void Connection::retire_oldest(Lane& lane, Pool::Batch& blocks) {
  completions_.on_performed(lane.queue.oldest()->last_operation);
  lane.queue.drop_oldest(blocks);
}

void Connection::on_arrived(Lane& lane, QueuedFrame& frame, Time now) {
  if (frame.state == State::lost) --lane.lost_frames;
  if (frame.state == State::in_flight) {
    paths_[frame.link].on_arrived(frame);
    if (frame.timed) probe_timer_.on_round_trip(std::max(now - frame.sent_at, Time(1)));
  }
  frame.state = State::arrived;
}

void Connection::on_report(const wire::Report& report, Time now) {
  Time heard_through{};
  LinkMask stalled = 0;
  for (std::size_t link = 0; link < paths_.size(); ++link) {
    Path& path = paths_[link];
    const Path::News news = path.on_report(report.link[link]);
    heard_through = std::max(heard_through, news.probe_sent_at);
    if (news.readmitted) {
      ++counters_.link_readmissions;
      live_ |= only(link);
      if (live_ == all_links()) revival_at_ = never;
    }
    if (news.advanced && !path.is_dead()) probe_timer_.on_answer();
    if (!news.advanced && path.has_departed(outbox(link))) stalled |= only(link);
    heard_through = std::max(heard_through, note_arrivals(path, report, now));
  }
  judge_paths(stalled & report.drained, heard_through, now);
  note_losses(now);
}

Time Connection::note_arrivals(const Path& path, const wire::Report& report, Time now) {
  Time newest{};
  for (QueuedFrame* next = path.first_in_flight(); next != nullptr && path.is_passed(*next);) {
    QueuedFrame& frame = *std::exchange(next, next->sent_after);
    const wire::Report::Lane& listed = report.lane[wire::lane_of(frame.kind)];
    const Sequence base = frame.sequence.nearest(listed.base);
    const std::uint64_t bit = frame.sequence - base;
    if (frame.sequence < base ||
        (bit / 64 < listed.words && (listed.arrived[bit / 64] >> (bit % 64) & 1) != 0)) {
      newest = frame.sent_at;
      on_arrived(lane(frame.kind), frame, now);
    }
  }
  return newest;
}

void Connection::note_losses(Time now) {
  for (std::size_t link = 0; link < paths_.size(); ++link) {
    Path& path = paths_[link];
    while (QueuedFrame* const frame = path.first_in_flight()) {
      if (!path.has_lost(*frame, outbox(link))) break;
      path.on_lost(*frame);
      frame->state = State::lost;
      ++lane(frame->kind).lost_frames;
      probe_timer_.on_loss(now);
    }
  }
}

void Connection::judge_paths(LinkMask stalled, Time heard_through, Time now) {
  for (std::size_t link = 0; link < paths_.size(); ++link) {
    const Path::Verdict verdict = paths_[link].judge(
        {(stalled & only(link)) != 0, heard_through, now, context_.tuning.strike_interval()});
    if (verdict != Path::Verdict::none) probes_due_ |= only(link);
    if (verdict != Path::Verdict::dead) continue;
    ++counters_.link_failures;
    live_ &= ~only(link);
    revival_interval_ = context_.tuning.strike_interval();
    revival_at_ = now + revival_interval_;
  }
}

}  // namespace multiedge
