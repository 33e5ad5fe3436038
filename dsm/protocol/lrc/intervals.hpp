// The writer's side: opening pages for writing, and closing an interval at a release.
#pragma once

#include <bitset>
#include <optional>
#include <span>

#include "protocol/lrc/migration.hpp"
#include "protocol/lrc/notice_log.hpp"
#include "protocol/lrc/subscriptions.hpp"
#include "protocol/lrc/versions.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class Intervals {
 public:
  Intervals(Node& node, NoticeLog& log, Versions& versions, Migration& migration,
            Subscriptions& subscriptions);

  /// Gives each valid page all the access that its state allows. If the program is about to write
  /// one of them, or has written them before, clean ones are made dirty first.
  void give_access(std::span<const Page> pages, std::optional<Page> being_written);
  /// A peer is about to have a copy of these home pages, so writes to them need notices.
  void track(PageRun run);
  /// The same for a page that this node sends unasked. Returns the bytes to send.
  ConstBytes lend(Page page);
  /// Closes an interval over every dirty page.
  void release();
  /// Closes an interval over these pages, which are condemned and out of the program's reach.
  void flush_condemned(std::span<Page> pages);
  /// Bounds the twins and the diffs of one release: if too many pages are dirty, closes an
  /// interval over the older ones and returns true.
  bool shed();
  /// A home page that was opened on a guess gets a notice only if it differs from its twin. That
  /// test is void once a peer has read or written the page: call this then.
  void distrust_twin(Page home_page);
  void distrust_twins();

  std::size_t max_dirty_pages() const { return dirty_.size(); }

 private:
  /// Makes a page dirty. `certain` says that the program is about to write it. False if the page
  /// should rather wait for a fault of its own.
  bool open(Page page, bool certain);
  void close(std::span<Page> pages, bool may_keep_open);
  void write_protect(std::span<const Page> pages, bool may_keep_open);
  bool close_at_home(Page page);
  bool close_away(Page page, NodeId home);
  bool equals_twin(Page page) const;
  void drop_twin(PageState& state);
  void prune_dirty_list();

  Node& node_;
  NoticeLog& log_;
  Versions& versions_;
  Migration& migration_;
  Subscriptions& subscriptions_;
  Counter& intervals_;
  std::size_t dirty_limit_;
  /// In the order of opening. It may also hold pages that have stopped being dirty.
  LazyArray<Page> dirty_;
  std::size_t dirty_count_ = 0;
};

}  // namespace edgedsm::lrc
