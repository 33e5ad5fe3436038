#include "coherence/lrc/intervals.hpp"

#include <limits>

namespace edgedsm::lrc {
namespace {

constexpr std::size_t most_batch_pages = 256;

/// Adds the run to the notice if it goes on where that ends, and has the same home.
bool extend(Notice& notice, PageRun run, NodeId home) {
  if (run.first != notice.run().end() || home != notice.home ||
      notice.count + run.count > std::numeric_limits<std::uint16_t>::max())
    return false;
  notice.count += run.count;
  return true;
}

}  // namespace

/// One page of a batch, from the decision about it to its notice.
struct Intervals::Closing {
  Page page;
  Treatment treatment;
  bool changed;
  bool compared;
  bool has_readers;
  bool may_be_early;
  bool stays_open;
  /// It has been compared, and that need not be repeated.
  bool is_settled;
  std::uint32_t diff_bytes;
  /// The diff, if readers get it as an update.
  std::uint32_t update_bytes;
  const std::byte* update;
  Position position;
};

Intervals::Intervals(Tables& tables, HomeCopies& copies, Migration& migration)
    : tables_(tables), copies_(copies), migration_(migration) {
  invariant(tables.tuning.batch_pages <= most_batch_pages, "a batch fits on the stack");
}

void Intervals::list(Page page) {
  if (pages_[page].listed) return;
  pages_[page].listed = true;
  dirty_[dirty_count_++] = page;
}

void Intervals::open(Page page, PageList* twinned) {
  Record& record = pages_[page];
  invariant(record.twin == nullptr, "a page has one twin at most");
  if (twinned != nullptr) {
    invariant(!at_home(pages_.state(page)) || !copies_.is_being_sent(page),
              "no page gets a twin while it is sent from where it lies");
    record.twin = tables_.diffs.take_buffer();
    twins_made_.add();
    twinned->add(page);
  }
  pages_.move(page, at_home(pages_.state(page)) ? State::home_dirty : State::dirty);
  policy_.on_opened(page);
  if (record.shed_at == releases_) ++reopened_;
  list(page);
}

void Intervals::fill_twins(const PageList& twinned) {
  twinned.for_each_run([this](PageRun run) { tables_.memory.populate(run); });
  for (const Page page : twinned) tables_.memory.copy_out(page, pages_.twin(page));
}

void Intervals::open_for_write(Page page, PageList& twinned) {
  frozen_ = false;
  const State state = pages_.state(page);
  if (state != State::clean && state != State::home_shared) return;
  // A home needs a twin only to make updates from, or to keep the page open while it is unchanged.
  const bool wants_twin = tables_.readers.needs_every_notice(page) || policy_.keeps_open(page);
  const bool twin = state == State::clean || (wants_twin && copies_.may_twin(page));
  open(page, twin ? &twinned : nullptr);
}

void Intervals::open_as_advised(Page page, Intent intent, PageList& twinned) {
  if (intent < Intent::write || pages_.allowed(page) != Access::read) return;
  const bool home = at_home(pages_.state(page));
  if (home && copies_.is_being_sent(page)) return;
  if (home && intent >= Intent::write_blind && !tables_.readers.needs_every_notice(page)) {
    open_blind(page);
  } else if (has_room_for_guess() && (!home || copies_.may_twin(page))) {
    open(page, &twinned);
  }
}

// The notice ends the tracking before the writes begin, so no release has to look at the page.
void Intervals::open_blind(Page page) {
  blind_opens_.add();
  owe_notice({page, 1}, tables_.self);
  tables_.subscriptions.note_change(page, tables_.self);
  pages_.move(page, State::home_alone);
  policy_.on_opened(page);
  policy_.on_released(page, true, false);
}

bool Intervals::open_beside_copy(Page page, PageList& twinned) {
  if (pages_.state(page) != State::home_alone || pages_.access(page) != Access::write ||
      tables_.tuning.keep_open_releases == 0 || !has_room_for_guess() || !copies_.may_twin(page))
    return false;
  open(page, &twinned);
  return true;
}

// One notice does for a whole loan, since no node gets a new copy of the page while it lasts.
void Intervals::note_loan(PageRun run, NodeId home) {
  owe_notice(run, home);
  has_unannounced_loans_ = true;
}

// Any notice that is made after the request has come will do, since the asker cannot have acted on
// it.
bool Intervals::lets_copy_lapse(Page page, bool is_scattered, std::uint32_t digest) {
  if (pages_.state(page) != State::home_alone || pages_.access(page) != Access::write ||
      lapsing_ < (is_scattered ? Lapsing::scattered : Lapsing::any) || pages_[page].had_diff ||
      tables_.readers.needs_every_notice(page) ||
      !policy_.lets_copy_lapse(page, is_scattered, digest))
    return false;
  lapsing_copies_.add();
  tables_.subscriptions.note_change(page, tables_.self);
  tables_.note(page, "copied for a peer, until the next notice");
  owe_notice({page, 1}, tables_.self);
  return true;
}

void Intervals::owe_notice(PageRun run, NodeId home) {
  owed_pages_ += run.count;
  if (owed_count_ != 0 && extend(owed_[owed_count_ - 1], run, home)) return;
  if (owed_count_ == owed_.size()) announce_owed();
  owed_[owed_count_++] = {run.first, static_cast<std::uint16_t>(run.count), home};
}

void Intervals::announce_owed() {
  if (owed_count_ == 0) return;
  NodeSet homes;
  const std::span owed(owed_.data(), std::exchange(owed_count_, 0));
  std::ranges::sort(owed, {}, [](Notice notice) { return notice.run().first; });
  Notice joined = owed.front();
  for (const Notice notice : owed) {
    if (notice.home != tables_.self) homes[index(notice.home)] = true;
    const Page end = joined.run().end();
    const PageRun beyond =
        run_between(std::max(end, notice.run().first), std::max(end, notice.run().end()));
    if (extend(joined, beyond, notice.home)) continue;
    tables_.log.append(std::exchange(joined, notice));
  }
  tables_.log.append(joined);
  has_unannounced_loans_ = false;
  owed_pages_ = 0;
  end_interval(homes);
}

void Intervals::release(bool may_keep_open) {
  // Pairs with the fence in `Messenger::next_release`: the pages are read after the count is
  // raised.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  const std::scoped_lock one_at_a_time(releasing_);
  TablesLock lock(tables_.mutex);
  announce_owed();
  if (dirty_count_ == 0 || frozen_) return;
  releases_ = releases_ % 255 + 1;
  close_oldest(dirty_count_, may_keep_open, lock);
}

void Intervals::release_page(Page page) {
  TablesLock lock(tables_.mutex);
  announce_owed();
  if (frozen_ || !is_open(pages_.state(page))) return;
  lock.unlock();
  // This comes after each atomic, and many readers would get many updates that they never look at.
  constexpr std::size_t few_readers = 2;
  close({&page, 1}, true, few_readers);
}

void Intervals::shed() {
  const std::scoped_lock one_at_a_time(releasing_);
  TablesLock lock(tables_.mutex);
  if (!has_too_many()) return;
  // The program is writing in more places at once than the limit allows.
  if (std::exchange(reopened_, 0) > dirty_limit_ / 32 &&
      2 * dirty_limit_ <= tables_.tuning.most_dirty_pages) {
    dirty_limit_ *= 2;
    return;
  }
  const std::size_t count = dirty_count_ - dirty_limit_ * 3 / 4;
  for (const Page page : std::span(dirty_.data(), count)) pages_[page].shed_at = releases_;
  close_oldest(count, false, lock);
}

void Intervals::freeze(bool frozen) {
  const std::scoped_lock one_at_a_time(releasing_);
  const TablesLock lock(tables_.mutex);
  frozen_ = frozen;
}

// Each batch is an interval of its own, so idle workers can close them side by side.
void Intervals::close_oldest(std::size_t count, bool may_keep_open, TablesLock& lock) {
  const std::span taken(closing_.data(), count);
  std::copy_n(dirty_.data(), count, taken.begin());
  std::copy(&dirty_[count], &dirty_[dirty_count_], dirty_.data());
  dirty_count_ -= count;
  for (const Page page : taken) pages_[page].listed = false;
  lock.unlock();
  std::ranges::sort(taken);
  tables_.messenger.chores().share(count, [&](std::size_t first, std::size_t pages) {
    const PageLock locked(pages_, taken.subspan(first, pages));
    close(locked.pages(), may_keep_open);
  });
}

void Intervals::close(std::span<const Page> pages, bool may_keep_open, std::size_t most_readers) {
  DiffSender::Batch diffs(tables_.diffs);
  std::array<Closing, most_batch_pages> room;
  std::size_t count = 0;
  TablesLock lock(tables_.mutex);
  for (const Page page : pages) {
    const State state = pages_.state(page);
    if (!is_open(state)) continue;
    const bool has_twin = pages_.twin(page) != nullptr;
    const bool stays_open = may_keep_open && has_twin && pages_.access(page) == Access::write &&
                            policy_.keeps_open(page);
    const std::size_t readers = tables_.readers.of(page).count();
    room[count++] = {.page = page,
                     .treatment = treatment_of(
                         state, has_twin, tables_.readers.needs_every_notice(page), stays_open),
                     .changed = !has_twin,
                     .compared = has_twin,
                     .has_readers = readers != 0 && readers <= most_readers,
                     .may_be_early = pages_[page].had_early_update,
                     .stays_open = stays_open};
  }
  lock.unlock();

  const std::span batch = std::span(room).first(count);
  protect(batch, diffs);
  for (Closing& closing : batch) send_diff(closing, diffs);
  diffs.finish();
  const std::uint64_t order = commit(batch);
  for (const Closing& closing : batch) {
    if (closing.update == nullptr) continue;
    lock.lock();
    const NodeSet readers = tables_.readers.of(closing.page);
    lock.unlock();
    tables_.readers.push(readers,
                         {closing.position, order, closing.page, *pages_.home(closing.page)},
                         {closing.update, closing.update_bytes});
  }
}

void Intervals::protect(std::span<Closing> batch, DiffSender::Batch& diffs) {
  PageList read_only;
  for (Closing& closing : batch) {
    if (closing.treatment == Treatment::look_first) {
      closing.changed = diffs.compare(closing.page, pages_.twin(closing.page)) != 0;
      if (closing.changed) closing.treatment = Treatment::announce;
      if (!closing.changed && closing.stays_open) closing.treatment = Treatment::keep_open;
      closing.is_settled = closing.treatment == Treatment::keep_open;
    }
    const bool stays_writable =
        closing.treatment == Treatment::announce || closing.treatment == Treatment::keep_open;
    if (!stays_writable && pages_.access(closing.page) == Access::write)
      read_only.add(closing.page);
  }
  pages_.lower(read_only, {});
}

// The diff goes to the home unfenced. The interval's version follows it, with the fences.
void Intervals::send_diff(Closing& closing, DiffSender::Batch& diffs) {
  const Page page = closing.page;
  if (closing.changed || closing.is_settled) return;
  closing.diff_bytes = diffs.compare(page, pages_.twin(page));
  closing.changed = closing.diff_bytes != 0;
  if (!closing.changed) return;
  const NodeId home = *pages_.home(page);
  bool pushed = false;
  static_assert(Timestamp::most_bytes <= DiffSender::most_label_bytes);
  std::array<std::byte, Timestamp::most_bytes> followed;
  Bytes room = followed;
  if (closing.has_readers || closing.may_be_early) {
    const TablesLock lock(tables_.mutex);
    pushed = closing.has_readers &&
             policy_.pushes(page, closing.diff_bytes, tables_.readers.of(page).count());
    const Versions& versions = tables_.versions;
    if (versions.confirmed(home)) pages_[page].had_early_update = false;
    if (pages_[page].had_early_update) versions.required(home).write(room, versions.seen(home));
  }
  if (home != tables_.self) diffs.send(home, pushed, {followed.data(), room.data()});
  if (!pushed) return;
  const ConstBytes update = diffs.keep_encoded();
  closing.update = update.data();
  closing.update_bytes = update.size();
}

std::uint64_t Intervals::commit(std::span<Closing> batch) {
  const TablesLock lock(tables_.mutex);
  const std::uint64_t order = tables_.stamps.order();
  NoticeLog& log = tables_.log;
  Notice notice{};
  NodeSet homes_written;
  for (Closing& closing : batch) {
    const Page page = closing.page;
    if (closing.changed) {
      tables_.note(page, closing.update != nullptr ? "notice and update made" : "notice made");
      const NodeId home = *pages_.home(page);
      if (!extend(notice, {page, 1}, home)) {
        if (notice.count != 0) log.append(notice);
        notice = {page, 1, home};
      }
      closing.position = log.head(tables_.self) + 1;
      if (home == tables_.self) {
        tables_.subscriptions.note_change(page, home);
      } else {
        homes_written[index(home)] = true;
        policy_.on_diff(page, closing.diff_bytes);
        migration_.wrote(page);
      }
    }
    conclude(closing);
  }
  if (notice.count == 0) return order;
  log.append(notice);
  end_interval(homes_written);
  return order;
}

void Intervals::conclude(const Closing& closing) {
  const Page page = closing.page;
  const State state = pages_.state(page);
  policy_.on_released(page, closing.changed, closing.compared);
  // A page that was opened on a guess and shed unwritten shows no need for a higher limit.
  if (!closing.changed) pages_[page].shed_at = 0;
  if (state == State::condemned) {
    pages_.move(page, State::invalid);
  } else if (closing.treatment == Treatment::announce ||
             (closing.treatment == Treatment::look_first && closing.changed)) {
    pages_.move(page, State::home_alone);
  } else if (closing.treatment != Treatment::keep_open) {
    pages_.move(page, at_home(state) ? State::home_shared : State::clean);
  } else {
    list(page);
  }
}

void Intervals::end_interval(const NodeSet& homes_written) {
  const Position interval = tables_.log.head(tables_.self);
  for (std::size_t home = 0; home < tables_.messenger.nodes(); ++home) {
    if (homes_written[home]) tables_.versions.publish(node_id(home), interval);
  }
  tables_.log.deposit();
  intervals_.add();
  policy_.on_interval();
}

}  // namespace edgedsm::lrc
