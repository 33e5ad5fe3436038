// The writer's side: opening pages for writing, and closing an interval at a release.
#pragma once

#include <bitset>
#include <span>

#include "protocol/lrc/migration.hpp"
#include "protocol/lrc/notice_log.hpp"
#include "protocol/lrc/versions.hpp"

namespace edgedsm::lrc {

/// Every call needs the mutex.
class Intervals {
 public:
  Intervals(Node& node, NoticeLog& log, Versions& versions, Migration& migration);

  /// Makes a clean page dirty; the caller then gives it write access. `certain` says that the
  /// program is about to write it. False if the page should rather wait for a fault of its own.
  bool open(Page page, bool certain);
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
  Counter& intervals_;
  std::size_t dirty_limit_;
  /// In the order of opening. It may also hold pages that have stopped being dirty.
  LazyArray<Page> dirty_;
  std::size_t dirty_count_ = 0;
};

}  // namespace edgedsm::lrc
