#include "protocol/lrc/invalidation.hpp"

#include <algorithm>

namespace edgedsm::lrc {
namespace {

struct NoticesRequest {
  static constexpr Kind kind = Kind::notices_request;
  Call* call;
  Position from;
};

/// Followed by the notices from `position` on. If they are `gone`, `position` is the writer's last
/// interval, and what follows is the last version that it published at each home.
struct Notices {
  static constexpr Kind kind = Kind::notices;
  Call* call;
  Position position;
  std::uint64_t gone;
};

constexpr std::int64_t widest_gap = 128;
constexpr std::size_t notices_at_a_time = 2048;
/// In a request: the asker's own copy of the log has wrapped past what it has applied.
constexpr Position lost = ~Position{0};

}  // namespace

Invalidation::Invalidation(Node& node, NoticeLog& log, Stamps& stamps, Versions& versions,
                           Intervals& intervals, ReadAhead& read_ahead,
                           Subscriptions& subscriptions, Parcels& parcels)
    : node_(node),
      log_(log),
      stamps_(stamps),
      versions_(versions),
      intervals_(intervals),
      read_ahead_(read_ahead),
      subscriptions_(subscriptions),
      parcels_(parcels),
      invalidations_(node.counters.named("invalidations")),
      notice_requests_(node.counters.named("notice_requests")),
      notice_overflows_(node.counters.named("notice_overflows")),
      condemned_(intervals.max_dirty_pages()),
      held_groups_(node.memory.pages() / group_pages + 1) {
  node.messenger.on<NoticesRequest>([this](NodeId from, const NoticesRequest& asked, ConstBytes) {
    const std::scoped_lock lock(node_.mutex);
    answer(from, asked.call, asked.from);
  });
  node.messenger.on<Notices>([this](NodeId writer, const Notices& notices, ConstBytes body) {
    {
      const std::scoped_lock lock(node_.mutex);
      if (notices.gone != 0) {
        invalidate_everything(writer, notices.position, body);
      } else {
        log_.store(writer, notices.position, body);
      }
    }
    node_.messenger.complete(*notices.call);
  });
}

void Invalidation::acquire(bool at_barrier) {
  std::unique_lock lock(node_.mutex);
  const Timestamp goal = stamps_.known();
  if (at_barrier) read_ahead_.note_barrier();
  for (;;) {
    std::array<Lack, max_nodes> lacks{};
    at_barrier_ = at_barrier;
    for (std::size_t writer = 0; writer < node_.nodes; ++writer) {
      if (node_id(writer) != node_.self && applied_[writer] < goal[writer]) {
        lacks[writer] = apply_notices(node_id(writer), goal[writer]);
      }
    }
    finish_invalidating(parcels_.unpack(applied_));
    const std::span writers = std::span(lacks).first(node_.nodes);
    const auto awaited = std::ranges::find(writers, Lack::deposit);
    if (std::ranges::count(writers, Lack::request) != 0) {
      request(lacks, lock);
    } else if (awaited != writers.end()) {
      // A fence orders one destination only: the lock can get here before a third node's notices.
      const NodeId writer = node_id(awaited - writers.begin());
      lock.unlock();
      node_.endpoint.wait_until([&] { return log_.head(writer) >= goal[index(writer)]; });
      lock.lock();
    } else {
      break;
    }
  }
  parcels_.discard();

  // Nothing invalidates a home's pages, so it waits here for the diffs that it has notice of.
  if (versions_.confirmed(node_.self)) return;
  const Timestamp required = versions_.required(node_.self);
  if (!versions_.holds(required)) {
    lock.unlock();
    const TimeAs waiting(Activity::data);
    node_.endpoint.wait_until([&] { return versions_.holds(required); });
    lock.lock();
  }
  versions_.confirm(node_.self, versions_.at_home());
}

Invalidation::Lack Invalidation::apply_notices(NodeId writer, Position goal) {
  const TimeAs applying(Activity::protocol);
  std::array<Notice, 256> buffer;
  for (Position& position = applied_[index(writer)]; position < goal;) {
    const Position end = std::min({goal, log_.head(writer), position + buffer.size()});
    if (end <= position) return log_.eager() ? Lack::deposit : Lack::request;
    const std::span notices = std::span(buffer).first(end - position);
    if (!log_.load(writer, position, notices)) return Lack::request;
    for (const Notice notice : notices) apply(writer, ++position, notice);
  }
  return Lack::nothing;
}

void Invalidation::apply(NodeId writer, Position position, Notice notice) {
  versions_.require(notice.home, writer, position);
  node_.homes.learn(notice.run(), notice.home);
  if (notice.home != node_.self) return invalidate(notice.run());
  for (const Page page : notice.run()) {
    intervals_.distrust_twin(page);
    subscriptions_.note_change(page, writer);
  }
}

void Invalidation::invalidate(PageRun run) {
  std::size_t invalidated = 0;
  for (const Page page : run) {
    PageState& state = node_.pages[page];
    // Reading alone leaves the table's memory untouched for pages that this node never held.
    if (state.solo_epochs != 0) state.solo_epochs = 0;
    if (state.state == State::fetching) state.state = State::overtaken;
    if (state.state != State::clean && state.state != State::dirty) continue;
    if (state.state == State::dirty) condemned_[condemned_count_++] = page;
    state.state = state.state == State::dirty ? State::condemned : State::untracked;
    read_ahead_.note_invalidation(page, at_barrier_);
    ++invalidated;
  }
  if (invalidated == 0) return;
  if (closing_count_ == closing_.size()) close_pages();
  closing_[closing_count_++] = run;
  invalidations_.add(invalidated);
}

// Runs with only closed pages between them take one system call.
void Invalidation::close_pages(std::span<const Page> spared) {
  const std::span runs = std::span(closing_).first(std::exchange(closing_count_, 0));
  std::ranges::sort(runs, {}, &PageRun::first);
  for (auto run = runs.begin(); run != runs.end();) {
    Page first = run->first;
    Page end = run->end();
    for (++run; run != runs.end(); ++run) {
      Page reach = end;
      while (reach < run->first && reach - end < widest_gap &&
             node_.memory.access(reach) == Access::none)
        ++reach;
      if (reach < run->first) break;
      end = std::max(end, run->end());
    }
    const auto close_until = [&](Page limit) {
      node_.memory.set_access({first, static_cast<std::uint32_t>(limit - first)}, Access::none);
      first = limit + 1;
    };
    for (const Page page : spared) {
      if (page >= first && page < end) close_until(page);
    }
    close_until(end);
  }
}

// A dirty page's own changes go home before it is dropped, and come back with the next fetch.
void Invalidation::finish_invalidating(std::span<const Page> spared) {
  if (closing_count_ == 0) return;
  const TimeAs closing(Activity::protocol);
  close_pages(spared);
  read_ahead_.grow_older();
  Page* const end =
      std::remove_if(condemned_.data(), condemned_.data() + std::exchange(condemned_count_, 0),
                     [&](Page page) { return node_.pages[page].state != State::condemned; });
  if (end == condemned_.data()) return;
  intervals_.flush_condemned({condemned_.data(), end});
  node_.endpoint.flush();
}

void Invalidation::request(const std::array<Lack, max_nodes>& lacks,
                           std::unique_lock<std::mutex>& lock) {
  Call call{.pending = static_cast<std::size_t>(std::ranges::count(lacks, Lack::request))};
  notice_requests_.add(call.pending);
  for (std::size_t writer = 0; writer < node_.nodes; ++writer) {
    if (lacks[writer] != Lack::request) continue;
    const bool overrun = applied_[writer] < log_.tail(node_id(writer));
    node_.messenger.send(node_id(writer), NoticesRequest{&call, overrun ? lost : applied_[writer]});
  }
  lock.unlock();
  node_.messenger.wait(call);
  lock.lock();
}

void Invalidation::answer(NodeId to, Call* call, Position from) {
  const Position head = log_.head(node_.self);
  if (from == lost || from < log_.tail(node_.self)) {
    node_.messenger.send(to, Notices{call, head, 1}, std::as_bytes(versions_.published()));
    return;
  }
  std::array<Notice, notices_at_a_time> buffer;
  const std::span notices = std::span(buffer).first(std::min<Position>(buffer.size(), head - from));
  log_.load(node_.self, from, notices);
  node_.messenger.send(to, Notices{call, from, 0}, std::as_bytes(notices));
}

// In place of notices that are gone: the writer may have changed any page at any home.
void Invalidation::invalidate_everything(NodeId writer, Position position, ConstBytes published) {
  if (position <= applied_[index(writer)]) return;
  notice_overflows_.add();
  for (std::size_t home = 0; home < node_.nodes; ++home) {
    versions_.require(node_id(home), writer, take<Position>(published));
  }
  intervals_.distrust_twins();
  at_barrier_ = false;
  RunJoiner away([this](PageRun run) { invalidate(run); });
  for (std::size_t group = 0; group < held_groups_.size(); ++group) {
    if (!held_groups_[group]) continue;
    const std::size_t end = std::min(node_.memory.pages(), (group + 1) * group_pages);
    for (Page page = page_at(group * group_pages); page != page_at(end); ++page) {
      // A page whose home is unknown here has no copy here, and may be this node's own.
      if (node_.homes.known(page).value_or(node_.self) != node_.self) away.add(page);
    }
  }
  away.finish();
  finish_invalidating();
  log_.skip_to(writer, position);
  applied_[index(writer)] = position;
}

}  // namespace edgedsm::lrc
