// The writer's side: opening pages for writing, and closing an interval at a release.
#pragma once

#include "coherence/lrc/home_copies.hpp"
#include "coherence/lrc/migration.hpp"
#include "coherence/lrc/stamps.hpp"
#include "coherence/lrc/subscriptions.hpp"

namespace edgedsm::lrc {

class Intervals {
 public:
  Intervals(const ProtocolParts& parts, PageStates& pages, NoticeLog& log, Stamps& stamps,
            Versions& versions, HomeCopies& copies, Readers& readers, Migration& migration,
            Subscriptions& subscriptions, Policy& policy);

  // These need the mutex.
  /// Makes a valid page writable, if it is not yet, for a write that is certain.
  void open_for_write(Page page);
  /// Opens the valid pages as the plan says, as far as that is safe, and gives them their access.
  void follow(const Plan& plan);
  /// Opens a clean copy on a guess, before these bytes are installed in it.
  void open_arrival(Page page, ConstBytes bytes);
  /// The bytes to send of a home page that goes unasked. One that its home is writing stays open,
  /// with those bytes as its twin.
  ConstBytes copy_for_parcel(Page page);
  /// Closes an interval over these pages, which are condemned and out of the program's reach.
  void flush_condemned(std::span<Page> pages);
  /// Closes an interval over this page alone, if it is dirty.
  void release_page(Page page) {
    if (!frozen_ && is_open(pages_.state(page))) close({&page, 1}, true);
  }
  bool has_too_many() const { return dirty_count_ > dirty_limit_; }

  // These take it.
  /// Closes an interval over every dirty page.
  void release();
  /// Bounds the twins, and the diffs of one release: closes an interval over the older dirty pages.
  void shed();
  /// While the program is stopped and has released, a release has nothing to publish. It could
  /// still make a notice, for a page that has lost its twin, and this keeps it from that. A write
  /// ends it.
  void freeze(bool frozen);

 private:
  /// Only a fault sheds dirty pages, so guesses must stop at some point.
  bool has_room_for_guess() const { return dirty_count_ < dirty_limit_ + dirty_limit_ / 8; }
  void open(Page page, std::byte* twin);
  void close_oldest(std::size_t count, bool may_keep_open, PageLock& lock);
  void close(std::span<const Page> pages, bool may_keep_open);
  void prepare(Page page, bool may_keep_open);
  void conclude(Page page, bool changed);

  Messenger& messenger_;
  const Tuning& tuning_;
  DiffSender& diffs_;
  PageStates& pages_;
  NoticeLog& log_;
  Stamps& stamps_;
  Versions& versions_;
  HomeCopies& copies_;
  Readers& readers_;
  Migration& migration_;
  Subscriptions& subscriptions_;
  Policy& policy_;
  Counter& intervals_;
  Counter& blind_opens_;

  /// Held through a release, which lets go of the page mutex between batches. It comes first.
  Mutex releasing_;
  /// In the order of opening. It may also hold pages that have stopped being dirty.
  LazyArray<Page> dirty_;
  std::size_t dirty_count_ = 0;
  PageTable<bool> listed_;
  std::size_t dirty_limit_ = tuning_.dirty_pages;
  /// The low bits of the count of releases, and for each page its value when `shed` last closed it.
  std::uint8_t releases_ = 1;
  PageTable<std::uint8_t> shed_at_;
  /// Pages that were shed and then opened again with no release between, since the last `shed`.
  std::size_t reopened_ = 0;
  bool frozen_ = false;
};

}  // namespace edgedsm::lrc
