#include "coherence/lrc/intervals.hpp"

#include <limits>

namespace edgedsm::lrc {
namespace {

/// Joins consecutive pages with one home into notices.
class NoticeMaker {
 public:
  NoticeMaker(NoticeLog& log, NodeId self) : log_(log), self_(self) {}

  /// Returns the position that the page's notice will have.
  Position add(Page page, NodeId home) {
    if (page != notice_.run().end() || home != notice_.home ||
        notice_.count == std::numeric_limits<std::uint16_t>::max()) {
      finish();
      notice_ = {page, 0, home};
    }
    ++notice_.count;
    return log_.head(self_) + 1;
  }
  void finish() {
    if (notice_.count != 0) log_.append(notice_);
    notice_.count = 0;
  }

 private:
  NoticeLog& log_;
  NodeId self_;
  Notice notice_{};
};

}  // namespace

Intervals::Intervals(const ProtocolParts& parts, PageStates& pages, NoticeLog& log, Stamps& stamps,
                     Versions& versions, HomeCopies& copies, Readers& readers, Migration& migration,
                     Subscriptions& subscriptions, Policy& policy)
    : messenger_(parts.messenger),
      tuning_(messenger_.tuning()),
      diffs_(parts.diffs),
      pages_(pages),
      log_(log),
      stamps_(stamps),
      versions_(versions),
      copies_(copies),
      readers_(readers),
      migration_(migration),
      subscriptions_(subscriptions),
      policy_(policy),
      intervals_(messenger_.probe().counter("intervals")),
      blind_opens_(messenger_.probe().counter("blind_opens")),
      releasing_(messenger_.waiter()),
      dirty_(pages.count()),
      listed_(pages.count()),
      shed_at_(pages.count()) {}

void Intervals::open(Page page, std::byte* twin) {
  pages_.open(page, twin);
  policy_.on_opened(page);
  if (shed_at_[page] == releases_) ++reopened_;
  if (!std::exchange(listed_[page], true)) dirty_[dirty_count_++] = page;
}

void Intervals::open_for_write(Page page) {
  frozen_ = false;
  const State state = pages_.state(page);
  if (state != State::clean && state != State::home_shared) return;
  // A home needs a twin only to make updates from.
  const bool twin =
      state == State::clean || (readers_.needs_every_notice(page) && copies_.may_twin(page));
  open(page, twin ? diffs_.make_twin(page) : nullptr);
}

void Intervals::follow(const Plan& plan) {
  for (const auto [page, intent] : plan.steps()) {
    if (intent < Intent::write || !has_room_for_guess() || pages_.allowed(page) != Access::read)
      continue;
    const bool home = at_home(pages_.state(page));
    if (home && intent == Intent::write_blind && !readers_.needs_every_notice(page)) {
      blind_opens_.add();
      open(page, nullptr);
    } else if (!home || copies_.may_twin(page)) {
      open(page, diffs_.make_twin(page));
    }
  }
  pages_.grant(plan.steps());
}

void Intervals::open_arrival(Page page, ConstBytes bytes) {
  if (has_room_for_guess()) open(page, diffs_.make_twin_of(bytes));
}

ConstBytes Intervals::copy_for_parcel(Page page) {
  if (pages_.state(page) == State::home_alone && pages_.access(page) == Access::write &&
      tuning_.keep_open_releases != 0 && has_room_for_guess() && copies_.may_twin(page)) {
    open(page, diffs_.make_twin(page));
    return {pages_.twin(page), pages_.page_bytes()};
  }
  copies_.track(page);
  pages_.settle();
  return copies_.bytes_for_peer(page);
}

void Intervals::release() {
  // Pairs with the fence in `Messenger::next_release`: the pages are read after the count is
  // raised.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::scoped_lock one_at_a_time(releasing_);
  PageLock lock(pages_);
  if (dirty_count_ == 0 || frozen_) return;
  releases_ = releases_ % 255 + 1;
  close_oldest(dirty_count_, true, lock);
}

void Intervals::shed() {
  const std::scoped_lock one_at_a_time(releasing_);
  PageLock lock(pages_);
  if (!has_too_many()) return;
  // The program is writing in more places at once than the limit allows.
  if (std::exchange(reopened_, 0) > dirty_limit_ / 32 &&
      2 * dirty_limit_ <= tuning_.most_dirty_pages) {
    dirty_limit_ *= 2;
    return;
  }
  const std::size_t count = dirty_count_ - dirty_limit_ * 3 / 4;
  for (const Page page : std::span(dirty_.data(), count)) shed_at_[page] = releases_;
  close_oldest(count, false, lock);
}

void Intervals::freeze(bool frozen) {
  const std::scoped_lock one_at_a_time(releasing_);
  const PageLock lock(pages_);
  frozen_ = frozen;
}

void Intervals::flush_condemned(std::span<Page> pages) {
  std::ranges::sort(pages);
  close(pages, false);
}

// Each batch is an interval of its own. Between them peers are served, and the diffs set out.
void Intervals::close_oldest(std::size_t count, bool may_keep_open, PageLock& lock) {
  std::sort(dirty_.data(), dirty_.data() + count);
  for (std::size_t at = 0; at < count; at += tuning_.release_batch_pages) {
    if (at != 0) {
      lock.unlock();
      messenger_.fabric().flush();
      lock.lock();
    }
    close({&dirty_[at], std::min(tuning_.release_batch_pages, count - at)}, may_keep_open);
  }
  const Page* end = std::remove_if(dirty_.data(), dirty_.data() + dirty_count_, [&](Page page) {
    return !(listed_[page] = is_open(pages_.state(page)));
  });
  dirty_count_ = end - dirty_.data();
}

void Intervals::close(std::span<const Page> pages, bool may_keep_open) {
  for (const Page page : pages) prepare(page, may_keep_open);
  pages_.settle();

  // The diffs go to their homes unfenced.
  const NodeId self = messenger_.self();
  const Position start = log_.head(self);
  const std::uint64_t order = stamps_.order();
  NoticeMaker notices(log_, self);
  NodeSet homes_written;
  for (const Page page : pages) {
    if (!is_open(pages_.state(page))) continue;
    std::byte* const twin = pages_.twin(page);
    const bool changed = twin == nullptr || diffs_.compare(page, twin);
    if (changed) {
      const NodeId home = *pages_.home(page);
      const Position position = notices.add(page, home);
      const std::size_t readers = twin != nullptr ? readers_.count(page) : 0;
      const bool pushed = readers != 0 && policy_.pushes(page, diffs_.changed_bytes(), readers);
      messenger_.probe().note(page, pushed ? "notice and update made" : "notice made");
      if (home == self) {
        subscriptions_.note_change(page, self);
      } else {
        diffs_.send_compared(home, pushed);
        homes_written[index(home)] = true;
        migration_.wrote(page);
      }
      if (pushed) readers_.push({position, order, page, home}, diffs_.encoded());
    }
    conclude(page, changed);
  }
  diffs_.finish();
  notices.finish();
  const Position interval = log_.head(self);
  if (interval == start) return;

  // The interval's number follows them, once for each home; then the notices go out.
  for (std::size_t home = 0; home < messenger_.nodes(); ++home) {
    if (homes_written[home]) versions_.publish(node_id(home), interval);
  }
  log_.deposit();
  intervals_.add();
  policy_.on_interval();
}

// Decides whether the page stays writable. If not, it is protected before its last diff is made,
// since another worker may be writing it.
void Intervals::prepare(Page page, bool may_keep_open) {
  const State state = pages_.state(page);
  if (!is_open(state)) return;
  std::byte* const twin = pages_.twin(page);
  if (state == State::home_dirty && !readers_.needs_every_notice(page)) {
    // A notice ends the tracking of the page, which then needs no protection.
    if (twin == nullptr) return policy_.on_released(page, true, false);
    const bool changed = diffs_.compare(page, twin);
    policy_.on_released(page, changed, true);
    if (changed) return pages_.drop_twin(page);
  } else if (twin == nullptr) {
    policy_.on_released(page, true, false);
  } else if (may_keep_open && policy_.keeps_open(page)) {
    return;  // comparing it at each release is cheaper than a trap after each
  }
  pages_.write_protect(page);
}

void Intervals::conclude(Page page, bool changed) {
  const State state = pages_.state(page);
  if (pages_.twin(page) != nullptr) policy_.on_released(page, changed, true);
  // A page that was opened on a guess and shed unwritten shows no need for a higher limit.
  if (!changed) shed_at_[page] = 0;
  if (state == State::condemned) {
    pages_.move(page, State::invalid);
  } else if (state == State::home_dirty && changed && !readers_.needs_every_notice(page)) {
    pages_.move(page, State::home_alone);
  } else if (pages_.access(page) != Access::write) {
    pages_.move(page, at_home(state) ? State::home_shared : State::clean);
  }
}

}  // namespace edgedsm::lrc
