#include "coherence/lrc/home_copies.hpp"

namespace edgedsm::lrc {

HomeCopies::HomeCopies(const ProtocolParts& parts, PageStates& pages, Versions& versions,
                       Readers& readers)
    : messenger_(parts.messenger),
      memory_(parts.memory),
      pages_(pages),
      versions_(versions),
      readers_(readers),
      snapshot_(pages.page_bytes()) {
  remote_reads_.reserve(messenger_.nodes());
  parts.diffs.on_landing = [this](Page page, ConstBytes diff, bool pushed) {
    land(page, diff, pushed);
  };
}

bool HomeCopies::may_twin(Page page) const {
  const bool being_read = std::ranges::any_of(
      remote_reads_, [&](PageRun run) { return page >= run.begin() && page < run.end(); });
  // A direct diff passes the twin by. One that has been announced but has yet to land could undo a
  // difference between the twin and the page.
  const bool diff_due = messenger_.tuning().direct_diffs && !versions_.confirmed(messenger_.self());
  return !being_read && !diff_due;
}

void HomeCopies::distrust_twin(Page page) {
  if (pages_.twin(page) == nullptr) return;
  invariant(pages_.state(page) == State::home_dirty, "only a home can do without a twin");
  messenger_.probe().note(page, "twin distrusted");
  pages_.drop_twin(page);
}

void HomeCopies::begin_remote_read(PageRun run) {
  invariant(remote_reads_.size() < messenger_.nodes(), "a peer's reads come one at a time");
  remote_reads_.push_back(run);
  pages_.learn_own(run);
  for (const Page page : run) {
    messenger_.probe().note(page, "a peer's read begins");
    if (pages_.twin(page) != nullptr) distrust_twin(page);
    track(page);
  }
  pages_.settle();
}

void HomeCopies::end_remote_read(PageRun run) {
  for (const Page page : run) {
    messenger_.probe().note(page, "a peer's read ends");
    invariant(pages_.twin(page) == nullptr, "no page gets a twin while a peer copies it");
  }
  remote_reads_.erase(std::ranges::find_if(remote_reads_, [&](PageRun other) {
    return other.first == run.first && other.count == run.count;
  }));
}

void HomeCopies::track(Page page) {
  if (pages_.state(page) == State::home_alone) pages_.move(page, State::home_shared);
}

ConstBytes HomeCopies::bytes_for_peer(Page page) {
  messenger_.probe().note(page, "copied for a peer");
  if (pages_.state(page) == State::home_shared) {
    invariant(pages_.access(page) != Access::write, "a shared page is copied while it holds still");
    return memory_.data({page, 1});
  }
  invariant(pages_.state(page) == State::home_dirty, "a page is tracked before it is copied");
  expect_diff(page);  // the twin may lack one that the versions vouch for
  if (pages_.twin(page) != nullptr) return {pages_.twin(page), pages_.page_bytes()};
  memory_.copy_out(page, snapshot_.bytes().data());
  return snapshot_.bytes();
}

// With every diff in the twin too, what differs from the twin is this node's own writing.
void HomeCopies::land(Page page, ConstBytes diff, bool pushed) {
  messenger_.probe().note(page, "a diff lands");
  pages_.learn_own({page, 1});
  if (std::byte* const twin = pages_.twin(page); twin != nullptr) diff::apply(diff, twin, true);
  if (!pushed) return;
  readers_.note_pushed_diff(page);
  track(page);
  pages_.settle();
}

}  // namespace edgedsm::lrc
