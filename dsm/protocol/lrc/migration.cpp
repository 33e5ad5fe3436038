#include "protocol/lrc/migration.hpp"

#include <algorithm>

namespace edgedsm::lrc {
namespace {

/// Followed by the runs whose home the sender now is.
struct Moves {
  static constexpr Kind kind = Kind::moves;
  Caller caller;
};

/// One epoch may be an initialisation or a scatter; two are a habit.
constexpr std::uint8_t epochs_to_qualify = 2;

}  // namespace

Migration::Migration(Node& node)
    : node_(node),
      enabled_(node.settings.migrate),
      pages_migrated_(node.counters.named("pages_migrated")),
      candidates_(node.memory.pages()) {
  node.messenger.on<Moves>([this](NodeId home, const Moves& moves, ConstBytes runs) {
    if (home != node_.self) record(home, runs);
    node_.messenger.reply(moves.caller);
  });
}

void Migration::wrote(Page page) {
  PageState& state = node_.pages[page];
  if (!enabled_ || state.last_written_epoch == epoch_) return;
  state.last_written_epoch = epoch_;
  state.solo_epochs = std::min<std::uint8_t>(state.solo_epochs + 1, epochs_to_qualify);
  if (state.solo_epochs == epochs_to_qualify) candidates_[candidate_count_++] = page;
}

bool Migration::has_candidates() {
  const std::scoped_lock lock(node_.mutex);
  return candidate_count_ != 0;
}

void Migration::begin_epoch() {
  const std::scoped_lock lock(node_.mutex);
  epoch_ = epoch_ == 255 ? 1 : epoch_ + 1;
  candidate_count_ = 0;
}

void Migration::migrate(Rendezvous& nodes) {
  // This also waits until every node has applied the barrier's notices under the old homes. A
  // thread that is no worker could be sending a diff to an old home, so one such ends migration.
  if (nodes.meet(nodes.other_threads() ? 1 : 0) != 0) {
    const std::scoped_lock lock(node_.mutex);
    enabled_ = false;
    return;
  }
  std::sort(candidates_.data(), candidates_.data() + candidate_count_);
  std::array<PageRun, runs_in_a_message> runs;
  for (std::size_t next = 0; next < candidate_count_;) {
    const std::size_t count = take_over(runs, next);
    if (count == 0) continue;
    node_.messenger.ask_nodes(0, node_.nodes, Moves{}, std::as_bytes(std::span(runs).first(count)));
  }
  nodes.meet(0);
  const std::scoped_lock lock(node_.mutex);
  ++generation_;
}

std::size_t Migration::take_over(std::span<PageRun> runs, std::size_t& next_candidate) {
  const std::scoped_lock lock(node_.mutex);
  std::size_t count = 0;
  auto read_only = node_.access_setter(Access::read);
  RunJoiner moved([&](PageRun run) {
    node_.homes.move(run, node_.self);
    pages_migrated_.add(run.count);
    runs[count++] = run;
  });
  while (next_candidate < candidate_count_ && count + 2 <= runs.size()) {
    const Page page = candidates_[next_candidate++];
    PageState& state = node_.pages[page];
    if (state.solo_epochs != epochs_to_qualify) continue;  // another node wrote it after all
    state.solo_epochs = 0;
    // The old home keeps a copy, so writes must be tracked.
    if (state.twin != nullptr) node_.diffs.drop_twin(std::exchange(state.twin, nullptr));
    state.state = State::clean;
    if (node_.memory.access(page) == Access::write) read_only.add(page);
    moved.add(page);
  }
  moved.finish();
  return count;
}

void Migration::record(NodeId home, ConstBytes runs) {
  const std::scoped_lock lock(node_.mutex);
  while (!runs.empty()) {
    const auto run = take<PageRun>(runs);
    for (const Page page : run) {
      // A home that has lost its notices may not know that it is one, but a peer has read the page.
      const bool unaware = !node_.homes.known(page) && node_.pages[page].state == State::clean;
      if (unaware || node_.is_home(page)) on_home_lost(page);
    }
    node_.homes.move(run, home);
  }
}

}  // namespace edgedsm::lrc
