#include "coherence/lrc/home_copies.hpp"

#include "coherence/diffs/encoding.hpp"

namespace edgedsm::lrc {

bool HomeCopies::may_twin(Page page) const {
  const bool being_read = pages_[page].remote_reads != 0 || is_being_sent(page);
  // A direct diff passes the twin by. One that has been announced but has yet to land could undo a
  // difference between the twin and the page.
  const bool diff_due = tables_.tuning.direct_diffs && !tables_.versions.confirmed(tables_.self);
  return !being_read && !diff_due;
}

bool HomeCopies::is_being_sent(Page page) const {
  if (pages_[page].sent_in_place.operation == 0) return false;
  Handle& write = pages_[page].sent_in_place;
  if (tables_.messenger.fabric().test(write) != multiedge::Status::pending) write = {};
  return write.operation != 0;
}

void HomeCopies::distrust_twin(Page page) {
  if (pages_.twin(page) == nullptr) return;
  invariant(pages_.state(page) == State::home_dirty, "only a home can do without a twin");
  tables_.note(page, "twin distrusted");
  pages_.drop_twin(page);
}

void HomeCopies::begin_remote_read(PageRun run) {
  tables_.messenger.room().charge(run.count);
  const PageLock locked(pages_, run);
  pages_.learn_own(run);
  TablesLock lock(tables_.mutex);
  for (const Page page : run) {
    tables_.note(page, "a peer's read begins");
    ++pages_[page].remote_reads;
    if (pages_.twin(page) != nullptr) distrust_twin(page);
    track(page);
  }
  lock.unlock();
  pages_.settle(locked.pages());
}

void HomeCopies::end_remote_read(PageRun run) {
  const PageLock locked(pages_, run);
  for (const Page page : run) {
    tables_.note(page, "a peer's read ends");
    invariant(pages_.twin(page) == nullptr, "no page gets a twin while a peer copies it");
    --pages_[page].remote_reads;
  }
}

void HomeCopies::track(Page page) {
  tables_.note(page, "copied for a peer");
  if (pages_.state(page) == State::home_alone) pages_.move(page, State::home_shared);
  expect_diff(page);  // the twin may lack one that the versions vouch for
}

bool HomeCopies::holds_still(Page page) const {
  const State state = pages_.state(page);
  invariant(state == State::home_dirty ||
                (state == State::home_shared && pages_.access(page) != Access::write),
            "a page is tracked before it is copied");
  return state == State::home_shared;
}

// With every diff in the twin too, what differs from the twin is this node's own writing.
void HomeCopies::land(Page page, ConstBytes diff) {
  pages_[page].had_diff = true;
  if (std::byte* const twin = pages_.twin(page); twin != nullptr) diff::apply(diff, twin, true);
  tables_.memory.apply_diff(page, diff, pages_.access(page) != Access::write);
}

}  // namespace edgedsm::lrc
