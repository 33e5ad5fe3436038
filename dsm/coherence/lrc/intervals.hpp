// The writer's side: opening pages for writing, and closing intervals at a release.
#pragma once

#include "coherence/lrc/home_copies.hpp"
#include "coherence/lrc/migration.hpp"

namespace edgedsm::lrc {

/// What a release does with one open page.
enum class Treatment : std::uint8_t {
  /// It has no twin, so it counts as changed. Its notice ends the tracking, so it stays writable.
  announce,
  /// It is compared while it is writable. If it has changed, it is announced. If not, its tracking
  /// goes on, and it is treated as `protect` says, unless the policy keeps it open.
  look_first,
  /// It is write-protected first, since another worker may be writing it, and then compared.
  protect,
  /// It is compared and stays writable, which is cheaper than a trap after each release.
  keep_open,
};

/// `is_tracked` says that every write of the home's needs a notice, and `stays_open` that the
/// policy expects more writes.
constexpr Treatment treatment_of(State state, bool has_twin, bool is_tracked, bool stays_open) {
  if (state == State::home_dirty && !is_tracked)
    return has_twin ? Treatment::look_first : Treatment::announce;
  return has_twin && stays_open ? Treatment::keep_open : Treatment::protect;
}

/// Which copies may lapse. A notice that is owed after a barrier's release keeps homes from moving
/// there, so until the nodes have met a copy lapses only if that saves many system calls. While
/// homes move, none does.
enum class Lapsing : std::uint8_t { none, scattered, any };

class Intervals {
 public:
  Intervals(Tables& tables, HomeCopies& copies, Migration& migration);

  // These need the pages' locks and the tables' mutex. They add each page whose twin the caller
  // must fill to `twinned`.
  /// Opens a valid page, if it is not open yet, for a write that is certain.
  void open_for_write(Page page, PageList& twinned);
  /// Opens a valid page on a guess, as far as that is safe.
  void open_as_advised(Page page, Intent intent, PageList& twinned);
  /// Keeps a page open that its home is writing, although a copy is about to leave. Returns false
  /// if the page must be tracked instead.
  bool open_beside_copy(Page page, PageList& twinned);
  /// Whether a copy may leave while its home goes on writing the page untracked. The next release
  /// then makes a notice, whether or not the page has changed.
  bool lets_copy_lapse(Page page, bool is_scattered, std::uint32_t digest);

  // These need the tables' mutex.
  /// This node has borrowed the pages, so the copies that others hold need a notice.
  void note_loan(PageRun run, NodeId home);
  bool has_unannounced_loans() const { return has_unannounced_loans_; }
  std::size_t pages_to_release() const { return dirty_count_ + owed_pages_; }
  bool has_too_many() const { return dirty_count_ > dirty_limit_; }

  // These need the pages' locks.
  void fill_twins(const PageList& twinned);
  /// Closes an interval over those of the pages that are open. A page with more readers than
  /// `most_readers` sends them no update.
  void close(std::span<const Page> pages, bool may_keep_open, std::size_t most_readers = max_nodes);
  /// Closes an interval over this page alone, if it is dirty.
  void release_page(Page page);

  // These need no lock.
  /// Closes intervals over all dirty pages.
  void release(bool may_keep_open = true);
  void allow_lapses(Lapsing which) { lapsing_ = which; }
  /// Bounds the twins, and the diffs of one release: closes intervals over the older dirty pages.
  void shed();
  /// While the program is stopped and has released, a release has nothing to publish. It could
  /// still make a notice, for a page that has lost its twin, and this keeps it from that. A write
  /// ends it.
  void freeze(bool frozen);

 private:
  struct Closing;

  /// Only a fault sheds dirty pages, so guesses must stop at some point.
  bool has_room_for_guess() const { return dirty_count_ < dirty_limit_ + dirty_limit_ / 8; }
  void open(Page page, PageList* twinned);
  void list(Page page);
  /// Lets go of the mutex.
  void close_oldest(std::size_t count, bool may_keep_open, TablesLock& lock);
  void protect(std::span<Closing> batch, DiffSender::Batch& diffs);
  void send_diff(Closing& closing, DiffSender::Batch& diffs);
  /// Makes the batch's notices, and returns the order of its interval.
  std::uint64_t commit(std::span<Closing> batch);
  void conclude(const Closing& closing);
  void open_blind(Page page);
  /// The next release makes this notice, whatever is written until then.
  void owe_notice(PageRun run, NodeId home);
  void announce_owed();
  /// Tells the homes that the log's notices have all their diffs, and sends the notices out.
  void end_interval(const NodeSet& homes_written);

  Tables& tables_;
  PageStates& pages_ = tables_.pages;
  Policy& policy_ = *tables_.policy;
  HomeCopies& copies_;
  Migration& migration_;
  Counter& intervals_ = tables_.counter("intervals");
  Counter& blind_opens_ = tables_.counter("blind_opens");
  Counter& lapsing_copies_ = tables_.counter("lapsing_copies");
  Counter& twins_made_ = tables_.counter("twins");

  std::atomic<Lapsing> lapsing_{Lapsing::any};
  /// One release runs at a time, and this guards the pages that it has taken off the list.
  Mutex releasing_{tables_.messenger.waiter()};
  LazyArray<Page> closing_{pages_.count()};

  // The rest needs the tables' mutex.
  /// In the order of opening. It may also hold pages that have stopped being dirty.
  LazyArray<Page> dirty_{pages_.count()};
  std::size_t dirty_count_ = 0;
  std::size_t dirty_limit_ = tables_.tuning.dirty_pages;
  LazyArray<Notice> owed_{tables_.tuning.owed_notices};
  std::size_t owed_count_ = 0;
  std::size_t owed_pages_ = 0;
  bool has_unannounced_loans_ = false;
  /// The low bits of the count of releases.
  std::uint8_t releases_ = 1;
  /// Pages that were shed and then opened again with no release between, since the last `shed`.
  std::size_t reopened_ = 0;
  bool frozen_ = false;
};

}  // namespace edgedsm::lrc
