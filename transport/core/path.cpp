#include "core/path.hpp"

#include <algorithm>

#include "core/invariant.hpp"

namespace multiedge {
namespace {

// A noisy wire loses a few frames in a hundred however slowly they are sent, and a full switch
// port loses many. Only the second is a reason to slow down.
constexpr float loss_memory_frames = 64;
constexpr float congested_loss_rate = 0.08F;
constexpr float calm_loss_rate = 0.03F;
constexpr std::uint32_t calm_growth_frames = 8;

constexpr std::uint8_t fatal_strikes = 4;
constexpr std::uint8_t fatal_black_rounds = 8;
constexpr std::uint8_t most_misjudgements = 6;

}  // namespace

Sequence Path::number(Outgoing& frame) {
  const Sequence taken = next_;
  ++next_;
  frame.header.link_sequence = taken.low();
  return taken;
}

Sequence Path::send_report(Outbox& outbox, Outgoing& report) {
  invariant(run_.frames() == 0, "frames enter an outbox in the order of their numbers");
  const Sequence taken = number(report);
  last_ticket_ = outbox.push(report, report, 1);
  return taken;
}

void Path::send(Outbox& outbox, QueuedFrame& frame, Outgoing& out, const Tuning& tuning) {
  if (runs_in_flight_ >= run_limit_ || !run_.admits(out.bytes(), tuning.envelope_bytes)) {
    close_run(outbox);
  }
  frame.link_sequence = number(out);
  run_.add(out);
  frame.sent_after = nullptr;
  frame.sent_before = std::exchange(last_in_flight_, &frame);
  (frame.sent_before != nullptr ? frame.sent_before->sent_after : first_in_flight_) = &frame;
  unasked_frames_ = unasked_frames() + 1;
  ++frames_in_flight_;
  bytes_in_flight_ += frame.bytes();
}

void Path::close_run(Outbox& outbox) {
  if (run_.frames() == 0) return;
  if (run_.frames() > 1) {
    last_in_flight_->ends_run = true;
    unasked_runs_ = std::min(unasked_runs_, runs_in_flight_++) + 1;
    invariant(runs_in_flight_ <= run_limit_, "a sender keeps to its share of the slots for runs");
    if (2 * unasked_runs_ >= run_limit_) {
      run_.last().header.asks |= wire::ack_on_arrival;
      unasked_runs_ = 0;
    }
  }
  last_data_ticket_ = last_ticket_ = run_.close(outbox);
}

void Path::leave_flight(QueuedFrame& frame) {
  QueuedFrame* const before = frame.sent_before;
  QueuedFrame* const after = frame.sent_after;
  (before != nullptr ? before->sent_after : first_in_flight_) = after;
  (after != nullptr ? after->sent_before : last_in_flight_) = before;
  --frames_in_flight_;
  invariant((frames_in_flight_ == 0) == (first_in_flight_ == nullptr) &&
                (after == nullptr || frame.link_sequence < after->link_sequence),
            "the frames in flight on a link are chained in the order of their numbers");
  bytes_in_flight_ -= frame.bytes();
  if (std::exchange(frame.ends_run, false)) --runs_in_flight_;
}

void Path::on_arrived(QueuedFrame& frame) {
  leave_flight(frame);
  strikes_ = 0;
  if (frame.bytes() >= black_bytes_) black_rounds_ = 0;
  // The cut-off keeps the rate from decaying into subnormal numbers, which are slow.
  loss_rate_ = loss_rate_ > 1e-6F ? loss_rate_ - loss_rate_ / loss_memory_frames : 0;
  if (window_ == limit_ || loss_rate_ > congested_loss_rate) return;
  const bool calm = loss_rate_ < calm_loss_rate;
  if (++growth_ >= (calm ? std::min(window_, calm_growth_frames) : window_)) {
    growth_ = 0;
    ++window_;
  }
}

void Path::on_lost(QueuedFrame& frame) {
  leave_flight(frame);
  if (dead_ || frame.link_sequence < died_at_) return;
  loss_rate_ += (1 - loss_rate_) / loss_memory_frames;
  if (loss_rate_ > congested_loss_rate && frame.link_sequence >= next_cut_) {
    window_ = std::max(window_ / 2, 1U);
    next_cut_ = next_;
  }
  if (frame.link_sequence >= next_black_round_) {
    black_bytes_ = black_rounds_ == 0 ? frame.bytes() : std::min(black_bytes_, frame.bytes());
    ++black_rounds_;
    next_black_round_ = next_;
  }
}

void Path::on_probe_sent(Sequence probe, Time now) {
  if (probe_sent_at_ != never) return;
  probe_ = probe;
  probe_sent_at_ = now;
}

Path::News Path::on_report(wire::Report::Link report) {
  const Sequence seen = next_.nearest(report.seen);
  const Sequence settled = next_.nearest(report.settled);
  if (seen > next_ || settled > seen) return {};
  settled_ = std::max(settled_, settled);
  if (seen <= seen_) return {};
  seen_ = seen;
  strikes_ = 0;
  News news{.advanced = true};
  if (probe_sent_at_ != never && seen > probe_) {
    news.probe_sent_at = std::exchange(probe_sent_at_, never);
  }
  if (dead_ && seen > died_at_) {
    // Only frames of full size are sent on a dead path, so this one carries all sizes again.
    dead_ = false;
    black_rounds_ = 0;
    news.readmitted = true;
  } else if (dead_ && misjudgements_ < most_misjudgements) {
    ++misjudgements_;  // it was only slow
  }
  return news;
}

Path::Verdict Path::judge(const Evidence& evidence) {
  if (dead_) return Verdict::none;
  Verdict verdict = Verdict::none;
  if (!evidence.stalled || frames_in_flight_ == 0 || seen_ == next_) {
    strikes_ = 0;
  } else if (strikes_ == 0) {
    strikes_ = 1;
    last_strike_at_ = evidence.now;
  } else if (evidence.heard_through >=
             last_strike_at_ + evidence.interval * (1 << misjudgements_)) {
    ++strikes_;
    last_strike_at_ = evidence.heard_through;
    verdict = Verdict::probe;
  }
  if (strikes_ < fatal_strikes && black_rounds_ < fatal_black_rounds) return verdict;
  dead_ = true;
  died_at_ = next_;
  strikes_ = 0;
  return Verdict::dead;
}

}  // namespace multiedge
