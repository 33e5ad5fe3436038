// The acquire: collecting every writer's notices up to a timestamp, and acting on them.
#pragma once

#include <vector>

#include "protocol/lrc/parcels.hpp"
#include "protocol/lrc/read_ahead.hpp"
#include "protocol/lrc/stamps.hpp"

namespace edgedsm::lrc {

class Invalidation {
 public:
  Invalidation(Node& node, NoticeLog& log, Stamps& stamps, Versions& versions, Intervals& intervals,
               ReadAhead& read_ahead, Subscriptions& subscriptions, Parcels& parcels);

  /// Takes the mutex, and may wait.
  void acquire(bool at_barrier);
  /// With the mutex: notes where copies are, for when notices have been lost.
  void will_hold(Page page) { held_groups_[index(page) / group_pages] = true; }

 private:
  static constexpr std::size_t group_pages = 1024;
  /// What must happen before a writer's next notice can be applied.
  enum class Lack : std::uint8_t { nothing, deposit, request };

  Lack apply_notices(NodeId writer, Position goal);
  void apply(NodeId writer, Position position, Notice notice);
  void invalidate(PageRun run);
  void invalidate_everything(NodeId writer, Position position, ConstBytes published);
  void close_pages(std::span<const Page> spared = {});
  /// Before the mutex is let go, after any `invalidate`. The `spared` pages, in ascending order,
  /// are valid again.
  void finish_invalidating(std::span<const Page> spared = {});
  void request(const std::array<Lack, max_nodes>& lacks, std::unique_lock<std::mutex>& lock);
  void answer(NodeId to, Call* call, Position from);

  Node& node_;
  NoticeLog& log_;
  Stamps& stamps_;
  Versions& versions_;
  Intervals& intervals_;
  ReadAhead& read_ahead_;
  Subscriptions& subscriptions_;
  Parcels& parcels_;
  Counter& invalidations_;
  Counter& notice_requests_;
  Counter& notice_overflows_;
  Timestamp applied_{};
  bool at_barrier_ = false;
  /// Invalid, and still to be closed to the program.
  std::array<PageRun, 4096> closing_{};
  std::size_t closing_count_ = 0;
  LazyArray<Page> condemned_;
  std::size_t condemned_count_ = 0;
  LazyArray<bool> held_groups_;
};

}  // namespace edgedsm::lrc
