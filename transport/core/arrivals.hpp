// Loss detection: the receiver's view of one link from one peer.
#pragma once

#include <algorithm>

#include "core/units.hpp"
#include "wire/format.hpp"

namespace multiedge {

/// A link is nearly first in, first out, so a gap in its numbers that stays open is a loss. One gap
/// is timed at once; later ones wait their turn.
class Arrivals {
 public:
  explicit Arrivals(Sequence first) : settled_(first), seen_(first) {}

  /// Returns whether the frame had already been given up as lost.
  bool on_frame(std::uint32_t low, Time gap_deadline) {
    const Sequence frame = seen_.nearest(low);
    if (frame < settled_) {
      const bool late = given_up_ != 0 && frame >= given_up_from_;
      if (late) given_up_ = 0;
      return late;
    }
    seen_ = std::max(seen_, frame + 1);
    ++(has_gap() && frame < mark_ ? before_mark_ : after_mark_);
    if (has_gap() && before_mark_ >= mark_ - settled_) close_gap();
    if (!has_gap()) find_gap(gap_deadline);
    return false;
  }

  /// The time at which the open gap becomes a loss.
  Time deadline() const { return deadline_; }
  /// Whether the gap is a loss. The missing frame might be waiting unread behind the others, so
  /// time alone does not tell. On a link known to be `lossy`, many later frames are proof enough.
  bool is_overdue(Time now, Time drained_at, bool lossy) const {
    constexpr std::uint64_t far_behind = 32;
    return now >= deadline_ && (drained_at >= deadline_ || (lossy && after_mark_ >= far_behind));
  }
  void give_up(Time gap_deadline) {
    given_up_from_ = settled_;
    given_up_ = mark_ - settled_ - before_mark_;
    close_gap();
    find_gap(gap_deadline);
  }

  wire::Report::Link describe() const { return {seen_.low(), settled_.low()}; }

 private:
  bool has_gap() const { return deadline_ != never; }
  void close_gap() {
    settled_ = mark_;
    deadline_ = never;
  }
  void find_gap(Time gap_deadline) {
    if (after_mark_ >= seen_ - settled_) {
      settled_ = seen_;
    } else {
      mark_ = seen_;
      before_mark_ = after_mark_;
      deadline_ = gap_deadline;
    }
    after_mark_ = 0;
  }

  Sequence settled_;
  Sequence seen_;
  Sequence mark_;  ///< the gap being timed lies between `settled_` and this
  std::uint64_t before_mark_ = 0;
  std::uint64_t after_mark_ = 0;
  Time deadline_ = never;
  Sequence given_up_from_;
  std::uint64_t given_up_ = 0;
};

}  // namespace multiedge
