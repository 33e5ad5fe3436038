#include "driver/threads/relief.hpp"

#include <algorithm>

namespace multiedge {

constexpr auto relaxed = std::memory_order_relaxed;

Relief::Relief(const WatchSet& bed, const WatchSet& sources, Kind kind)
    : bed_(bed),
      sources_(sources),
      is_on_(kind != Kind::none),
      may_linger_(kind == Kind::lingering) {
  bed.add(alarm_.descriptor(), max_links);
}

void Relief::begin_wait(Time now) {
  if (!is_on_) return;
  const std::lock_guard lock(mutex_);
  if (waiters_++ != 0) return;
  count_visit(now);
  mute(true);
}

void Relief::end_wait(Time now) {
  if (!is_on_) return;
  const std::lock_guard lock(mutex_);
  on_traffic(now);
  if (--waiters_ == 0) leave(now);
}

void Relief::step_aside() {
  if (!is_on_) return;
  const std::lock_guard lock(mutex_);
  if (--waiters_ == 0) mute(false);
}

void Relief::step_in() {
  if (!is_on_) return;
  const std::lock_guard lock(mutex_);
  ++waiters_;
  mute(true);
}

bool Relief::on_glance(Time now) {
  if (now - left_at_.load(relaxed) < glance_interval || has_waiters()) return false;
  const std::unique_lock lock(mutex_, std::try_to_lock);
  if (!lock || has_waiters()) return false;
  if (now - traffic_at_.load(relaxed) > attention_span) {
    attentive_.store(false, relaxed);
    mute(false);
    return false;
  }
  count_visit(now);
  leave(now);
  return muted_;
}

void Relief::on_traffic(Time now) {
  traffic_at_.store(now, relaxed);
  attentive_.store(may_linger_, relaxed);
}

void Relief::count_visit(Time now) {
  const Time gap = now - left_at_.load(relaxed);
  if (gap < close_gap) credit_ = std::min(credit_ + 1, most_credit);
  if (gap > longest_linger / 2) credit_ -= std::min(credit_, price_of_a_gap);
}

void Relief::leave(Time now) {
  left_at_.store(now, relaxed);
  mute(may_linger_ && credit_ >= price_of_a_gap);
  // Setting the alarm is a system call too, so it is put off only once half of its time is gone.
  const Time due = alarm_.deadline();
  if (muted_ && (due == never || due < now + longest_linger / 2)) {
    alarm_.reset(now + longest_linger);
  }
}

void Relief::check_alarm(Time now) {
  // Take the lock before looking: while `leave` puts the alarm off, `has_rung` is false already,
  // but the descriptor may still be readable.
  const std::lock_guard lock(mutex_);
  if (!alarm_.has_rung(now)) return;
  alarm_.reset(never);
  if (has_waiters() || !muted_) return;
  mute(false);
}

void Relief::mute(bool muted) {
  if (muted_ == muted) return;
  muted_ = muted;
  bed_.set_muted(sources_.descriptor(), muted);
}

}  // namespace multiedge
