// What the layers go by: the settings, resolved for one job, and the bound of every table.
#pragma once

#include "base/settings/dsm_settings.hpp"
#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// What one of the kernel's page tables maps. The heap begins at a multiple of this in the memory
/// file too, so a page's number tells which table it is in.
inline constexpr std::size_t page_table_bytes = 2 << 20;

/// The same on every node, but for what `share_work` sets. The simulator makes the bounds tiny, so
/// that short runs reach them.
struct Tuning {
  enum class HomeRule : std::uint8_t { first_touch, cyclic, node0 };

  /// Throws `std::invalid_argument` if the settings contradict each other.
  static Tuning of(const Settings& settings, std::size_t nodes);
  void fit_to_workers(std::size_t threads);
  /// For a node on which several threads can do the protocol's work at once.
  void share_work();

  // GeNIMA's stages.
  bool deposit_notices;
  bool remote_fetch;
  bool direct_diffs;
  bool engine_locks;

  // The levers.
  bool update;
  bool background_fetch;
  bool loans;
  bool cheap_pages;
  bool fewer_releases;
  bool home_atomics;
  bool short_stamps;
  /// What a hand-over takes at least. Zero if a lock leaves as soon as it is asked for.
  Duration lock_tenure;
  bool migrate;
  bool history;
  std::size_t read_ahead_pages;
  std::size_t history_reach_pages;
  std::size_t keep_open_releases;
  std::size_t carry_pages;
  std::size_t lock_ahead;
  HomeRule homes;
  /// The nodes from this one on run no worker.
  std::size_t worker_nodes;

  // The bounds.
  std::size_t notice_log;
  /// More dirty pages than this close an interval early.
  std::size_t dirty_pages;
  /// That limit doubles, up to this one, while the pages that it closes are being written again.
  std::size_t most_dirty_pages;
  std::size_t pages_in_flight;
  /// The most that one answer to a fetch holds.
  std::size_t answer_pages;
  /// Runs of at least so many pages travel as remote writes, straight into the asker's copy.
  std::size_t least_direct_pages;
  /// A home serves a request in parts of at most so many pages, which its threads can share.
  std::size_t served_pages;
  /// No such part crosses a multiple of this many pages.
  std::size_t table_pages = SIZE_MAX;
  /// A release or an acquire works on at most so many pages at a time. Work on fewer than the
  /// second number is not worth handing to another thread.
  std::size_t batch_pages;
  std::size_t least_shared_pages;
  /// Homes are given away in aligned runs of so many pages, once there are that many to give.
  std::size_t spread_pages;
  std::size_t heap_bytes;
  std::size_t slab_pages;
  /// How many a node keeps for its next small blocks.
  std::size_t empty_slabs;
  /// Freed pages wait until there are so many, and a renewal takes no more than the second number.
  std::size_t renewal_pages;
  std::size_t most_renewal_pages;
  std::size_t threads_per_node = 1;
  /// Whether the node has several workers, or a core for its receive thread.
  bool has_helpers = false;
  /// A request for so many runs counts as scattered.
  std::size_t scattered_runs = 6;
  std::size_t queued_chores = 256;
  /// So many runs of pages may wait for the next release to give them their notices.
  std::size_t owed_notices = 16384;
  std::size_t fetches_in_flight = 64;
  /// For updates that have come, and wait for their notices.
  std::size_t update_inbox_bytes = std::size_t{16} << 20;
  /// A diff that overtakes earlier ones counts with its page's size, once for each late writer, and
  /// takes an eighth of that.
  std::size_t shielded_bytes = std::size_t{1} << 30;
  std::size_t updates_a_page = 64;
  std::size_t notices_in_a_message = 2048;
  std::size_t moves_in_a_message = 4096;
  std::size_t stamp_bytes = max_stamp_bytes;
  std::size_t packed_diff_bytes = multiedge::max_message_bytes - 64;
  /// A power of two. There are so many because a radix sort's buckets are a stream each.
  std::size_t streams = 8192;
  /// Plans know of half so many sites, and of so many pages in all.
  std::size_t plan_sites = 8192;
  std::size_t planned_pages = std::size_t{1} << 23;
  /// A site is divided once one period leads by so many trials, and as many visits have missed a
  /// page that was last needed at another point of that period.
  std::uint8_t visits_to_divide = 8;
  /// An answer of node 0's directory tells of this many pages, which saves asking for them.
  std::size_t homes_in_an_answer = 1024;
  std::size_t seed_transfers = 256;
  /// Locks, barriers or conditions at different addresses: a power of two.
  std::size_t objects = std::size_t{1} << 24;
  /// Those within so many bytes have one manager. A sweep's requests for them then share a frame,
  /// and two nodes' sweeps get them all in the same order.
  std::size_t managed_bytes = 1024;
  /// A table of fewer locks is not worth shrinking.
  std::size_t locks_to_sweep = std::size_t{1} << 16;
  std::size_t waiting_threads = std::size_t{1} << 20;
  std::size_t locks_in_tenure = 512;
  /// A sweep that asks for so many locks ahead reserves their tokens. Those that it has used stay
  /// for a slice of time, and so do the others once it has stopped.
  std::size_t least_reserving_window = 64;
  Duration sweep_slice = std::chrono::microseconds(200);
  /// After a release of so many pages while it waits for a lock, a node sends its stamp to all.
  std::size_t large_release_pages = 32;
  /// A node keeps a right that it has just obtained for this long. The access that asked for it
  /// takes a few microseconds to begin, and a hand-over takes about this long.
  Duration right_tenure = std::chrono::microseconds(50);
  /// A home delegates a page's atomics to a node that has asked for so many in a row. That has paid
  /// if the node then makes the second number of stores.
  std::size_t atomics_to_delegate = 4;
  std::size_t atomics_that_pay = 32;
  /// A node whose compare-and-swap has failed has this long to try again before the next one does.
  Duration retry_turn = std::chrono::microseconds(100);
  /// A thread spins if it asks again within the first time. The word's home may then keep it
  /// waiting for the second, which is also how late it may see a plain store to the word.
  Duration spin_gap = std::chrono::microseconds(20);
  Duration longest_parking = std::chrono::microseconds(400);
  /// A node that waits in a loop of flushes or atomics has all others release, once in this time
  /// for each node of the job.
  Duration nudge_period = std::chrono::milliseconds(2);
  /// A sweep over locks is recognised if it comes round again after between so many waits.
  std::size_t least_lock_period = 32;
  std::size_t lock_log = std::size_t{1} << 18;
  int workers = max_workers;
  /// The heap's address space is two whole multiples of this. That leaves even a small heap room
  /// for the gaps between its blocks.
  std::size_t heap_unit_bytes = std::size_t{32} << 20;
  /// So many small blocks of other nodes' go back together.
  std::size_t returned_blocks = 256;
  std::size_t least_large_block_bytes = 4096;
};

}  // namespace edgedsm
