#include "protocol/lrc/intervals.hpp"

#include <algorithm>
#include <cstring>
#include <limits>

namespace edgedsm::lrc {
namespace {

constexpr std::size_t dirty_limit_bytes = 32 << 20;

bool is_open(const PageState& page) {
  return page.state == State::dirty || page.state == State::condemned;
}

/// Joins consecutive pages with one home into notices.
class NoticeMaker {
 public:
  explicit NoticeMaker(NoticeLog& log) : log_(log) {}

  void add(Page page, NodeId home) {
    if (page != notice_.run().end() || home != notice_.home ||
        notice_.count == std::numeric_limits<std::uint16_t>::max()) {
      finish();
      notice_ = {page, 0, home};
    }
    ++notice_.count;
  }
  void finish() {
    if (notice_.count != 0) log_.append(notice_);
    notice_.count = 0;
  }

 private:
  NoticeLog& log_;
  Notice notice_{};
};

}  // namespace

Intervals::Intervals(Node& node, NoticeLog& log, Versions& versions, Migration& migration,
                     Subscriptions& subscriptions)
    : node_(node),
      log_(log),
      versions_(versions),
      migration_(migration),
      subscriptions_(subscriptions),
      intervals_(node.counters.named("intervals")),
      dirty_limit_(dirty_limit_bytes / node.memory.page_bytes()),
      dirty_(dirty_limit_ + 4 * max_read_ahead) {}

void Intervals::give_access(std::span<const Page> pages, std::optional<Page> being_written) {
  auto readable = node_.access_setter(Access::read);
  auto writable = node_.access_setter(Access::write);
  for (const Page page : pages) {
    const State state = node_.pages[page].state;
    if (state == State::clean) {
      // A copy that was written the last time is likely to be again, and a twin is cheaper than
      // a second trap.
      const bool likely =
          node_.settings.history && node_.pages[page].written && !node_.is_home(page);
      const bool opened = (being_written || likely) && open(page, page == being_written);
      opened ? writable.add(page) : readable.add(page);
    } else if (state == State::dirty || (state == State::untracked && node_.is_home(page))) {
      writable.add(page);
    }
  }
}

void Intervals::track(PageRun run) {
  auto read_only = node_.access_setter(Access::read);
  for (const Page page : run) {
    distrust_twin(page);
    if (node_.pages[page].state != State::untracked) continue;
    node_.pages[page].state = State::clean;
    if (node_.memory.access(page) == Access::write) read_only.add(page);
  }
}

ConstBytes Intervals::lend(Page page) {
  const PageState& state = node_.pages[page];
  // A page that the home has just written stays writable, with the peer's copy as its twin.
  if (state.state == State::untracked && node_.memory.access(page) == Access::write &&
      node_.settings.keep_open != 0 && open(page, false)) {
    return {state.twin, node_.memory.page_bytes()};
  }
  track({page, 1});
  return node_.memory.data({page, 1});
}

bool Intervals::open(Page page, bool certain) {
  // Only a fault sheds dirty pages, so guesses elsewhere must leave room for it.
  if (!certain && dirty_count_ >= dirty_limit_ + 2 * max_read_ahead) return false;
  PageState& state = node_.pages[page];
  const bool at_home = node_.is_home(page);
  // A diff that has been announced but has yet to land could undo a change between twin and page.
  if (at_home && !certain && !versions_.confirmed(node_.self)) return false;
  if (!at_home || !certain) state.twin = node_.diffs.make_twin(page);
  state.state = State::dirty;
  state.rewritten = state.written;
  state.written = false;
  state.idle_releases = 0;
  if (!state.in_dirty_list) dirty_[dirty_count_++] = page;
  state.in_dirty_list = true;
  return true;
}

void Intervals::release() {
  if (dirty_count_ == 0) return;
  close({dirty_.data(), dirty_count_}, true);
  prune_dirty_list();
}

void Intervals::flush_condemned(std::span<Page> pages) { close(pages, false); }

bool Intervals::shed() {
  if (dirty_count_ <= dirty_limit_) return false;
  close({dirty_.data(), dirty_count_ - dirty_limit_ * 3 / 4}, false);
  prune_dirty_list();
  return true;
}

void Intervals::close(std::span<Page> pages, bool may_keep_open) {
  std::ranges::sort(pages);
  write_protect(pages, may_keep_open);

  // The diffs go to their homes unfenced.
  const Position start = log_.head(node_.self);
  NoticeMaker notices(log_);
  std::bitset<max_nodes> homes_written;
  for (const Page page : pages) {
    if (!is_open(node_.pages[page])) continue;
    const NodeId home = *node_.homes.known(page);
    if (!(home == node_.self ? close_at_home(page) : close_away(page, home))) continue;
    node_.pages[page].written = true;
    notices.add(page, home);
    homes_written[index(home)] = true;
  }
  node_.diffs.finish();
  notices.finish();
  const Position interval = log_.head(node_.self);
  if (interval == start) return;

  // The interval's number follows them, once for each home; then the notices go out.
  for (std::size_t home = 0; home < node_.nodes; ++home) {
    if (homes_written[home] && node_id(home) != node_.self)
      versions_.publish(node_id(home), interval);
  }
  log_.deposit();
  intervals_.add();
}

// A page is write-protected before its last diff, since another worker may be writing it.
void Intervals::write_protect(std::span<const Page> pages, bool may_keep_open) {
  auto read_only = node_.access_setter(Access::read);
  for (const Page page : pages) {
    PageState& state = node_.pages[page];
    if (!is_open(state) || state.twin == nullptr) continue;
    if (node_.is_home(page)) {
      if (!equals_twin(page)) {
        drop_twin(state);
        continue;
      }
    } else if (may_keep_open && state.rewritten && state.idle_releases < node_.settings.keep_open) {
      continue;  // comparing it at each release is cheaper than a trap after each
    }
    if (node_.memory.access(page) == Access::write) read_only.add(page);
  }
}

bool Intervals::close_at_home(Page page) {
  PageState& state = node_.pages[page];
  const bool changed = state.twin == nullptr || !equals_twin(page);
  drop_twin(state);
  // The notice condemns every copy, so the page stays writable until a peer reads it again.
  state.state = changed ? State::untracked : State::clean;
  if (changed) subscriptions_.note_change(page, node_.self);
  return changed;
}

bool Intervals::close_away(Page page, NodeId home) {
  PageState& state = node_.pages[page];
  const bool changed = node_.diffs.send(page, state.twin, home) != 0;
  state.idle_releases = changed ? 0 : state.idle_releases + 1;
  if (changed) migration_.wrote(page);
  if (state.state == State::condemned || node_.memory.access(page) != Access::write) {
    drop_twin(state);
    state.state = state.state == State::condemned ? State::untracked : State::clean;
  }
  return changed;
}

bool Intervals::equals_twin(Page page) const {
  const Bytes data = node_.memory.data({page, 1});
  return std::memcmp(data.data(), node_.pages[page].twin, data.size()) == 0;
}

void Intervals::drop_twin(PageState& state) {
  if (state.twin != nullptr) node_.diffs.drop_twin(state.twin);
  state.twin = nullptr;
}

void Intervals::distrust_twin(Page home_page) {
  PageState& state = node_.pages[home_page];
  if (state.state == State::dirty) drop_twin(state);
}

void Intervals::distrust_twins() {
  for (const Page page : std::span(dirty_.data(), dirty_count_)) {
    if (node_.is_home(page)) distrust_twin(page);
  }
}

void Intervals::prune_dirty_list() {
  const Page* end = std::remove_if(dirty_.data(), dirty_.data() + dirty_count_, [&](Page page) {
    PageState& state = node_.pages[page];
    state.in_dirty_list = is_open(state);
    return !state.in_dirty_list;
  });
  dirty_count_ = end - dirty_.data();
}

}  // namespace edgedsm::lrc
