#include "base/tuning.hpp"

#include <algorithm>

namespace edgedsm {

Tuning Tuning::of(const Settings& settings, std::size_t nodes) {
  settings.check_levers();
  settings.check_policy();
  settings.check_memory_nodes(nodes);
  const auto blocks = [&](std::int64_t small_pages) {
    return static_cast<std::size_t>(small_pages * 4096 / settings.block);
  };
  // About two hand-overs. A program that takes strict turns waits this much longer for each.
  constexpr Duration tenure = std::chrono::microseconds(40);
  // A slab of each size class, on each node, must fit in a small heap.
  const auto heap_share = static_cast<std::int64_t>(settings.heap / nodes);
  const std::size_t slab_pages =
      std::max<std::size_t>(1, blocks(std::min<std::int64_t>(heap_share / 256 / 4096, 16)));
  return {
      .deposit_notices = settings.stage("dw", nodes),
      .remote_fetch = settings.stage("rf", nodes),
      .direct_diffs = settings.stage("dd", nodes),
      .engine_locks = settings.stage("nil", nodes),
      .update = settings.lever(settings.update),
      .background_fetch = settings.lever(settings.background_fetch),
      .loans = settings.lends_pages(),
      .cheap_pages = settings.lever(settings.cheap_pages),
      .fewer_releases = settings.lever(settings.fewer_releases),
      .home_atomics = settings.lever(settings.home_atomics),
      .short_stamps = settings.lever(settings.short_stamps),
      .lock_tenure = settings.lever(settings.lock_tenure) ? tenure : Duration::zero(),
      .migrate = settings.migrate,
      .history = settings.history,
      .read_ahead_pages = std::max<std::size_t>(1, blocks(settings.read_ahead)),
      .history_reach_pages = blocks(64),
      .keep_open_releases = static_cast<std::size_t>(settings.keep_open),
      .carry_pages = blocks(settings.carry),
      .lock_ahead = static_cast<std::size_t>(settings.lock_ahead),
      .homes = settings.homes == "first-touch" ? HomeRule::first_touch
               : settings.homes == "cyclic"    ? HomeRule::cyclic
                                               : HomeRule::node0,
      .worker_nodes = nodes - settings.memory_nodes,
      .notice_log = static_cast<std::size_t>(settings.notice_log),
      .dirty_pages = blocks(8192),
      .most_dirty_pages = blocks(8192),
      .pages_in_flight = blocks(2048),
      // Seventeen small pages nearly fill eight jumbo frames.
      .answer_pages = blocks(17),
      .least_direct_pages = std::max<std::size_t>(1, blocks(4)),
      .served_pages = blocks(64),
      .batch_pages = blocks(256),
      .least_shared_pages = blocks(16),
      .spread_pages = blocks(32),
      .heap_bytes = static_cast<std::size_t>(settings.heap),
      .slab_pages = slab_pages,
      .empty_slabs = blocks(std::min<std::int64_t>(heap_share / 16 / 4096, 4096)) / slab_pages,
      .renewal_pages = blocks(256),
      .most_renewal_pages = blocks(65536),
  };
}

// Workers share the work on large fetches, and each batch that closes pages interrupts them all.
void Tuning::fit_to_workers(std::size_t threads) {
  threads_per_node = threads;
  if (threads == 1) return;
  share_work();
  pages_in_flight *= std::min<std::size_t>(threads, 4);
  served_pages = std::min(served_pages * std::max<std::size_t>(threads / 2, 1), batch_pages);
  table_pages = 2 * batch_pages;
}

// Pages that travel as remote writes are copied by the thread that takes them from the link, and
// not by a handler.
void Tuning::share_work() {
  has_helpers = true;
  least_direct_pages = 1;
}

}  // namespace edgedsm
