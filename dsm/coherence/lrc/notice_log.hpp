// Write notices: this node's log of them, and its copy of every other writer's.
#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "coherence/lrc/timestamp.hpp"
#include "net/messenger.hpp"

namespace edgedsm::lrc {

/// Says that its writer changed a run of pages, which have one home.
struct alignas(8) Notice {
  Page first;
  std::uint16_t count;
  NodeId home;

  PageRun run() const { return {first, count}; }
};

/// Each log is a ring, so its memory is bounded without any garbage collection. A reader that
/// falls a whole ring behind is told so, and must assume that the writer changed every page.
///
/// With eager deposit the writer keeps every copy of its log up to date by remote write. Otherwise
/// notices travel in messages, and `store` puts them there. All but `head` need the tables' mutex.
class NoticeLog {
 public:
  explicit NoticeLog(Messenger& messenger);

  bool eager() const { return eager_; }
  /// The end of what is here of `writer`'s log.
  Position head(NodeId writer) const {
    // Pairs with the store that follows the notices, here or in the transport.
    return heads_[index(writer)].load(std::memory_order_acquire);
  }
  /// The first position that is still here.
  Position tail(NodeId writer) const;

  void append(Notice notice);
  /// With eager deposit, sends every peer what has been appended since the last call.
  void deposit();

  /// Fills `notices` with those from `from` on, which are before `head`. False if they are gone.
  bool load(NodeId writer, Position from, std::span<Notice> notices) const;
  /// Keeps whatever part of `notices` continues the log without a gap.
  void store(NodeId writer, Position from, ConstBytes notices);
  /// Gives up on the notices before `position`.
  void skip_to(NodeId writer, Position position);

 private:
  std::size_t slot(NodeId writer, Position position) const {
    return index(writer) * capacity_ + (position & (capacity_ - 1));
  }
  void put(NodeId writer, Notice notice);
  /// The most notices in one deposit. A deposit lands before the head that announces it, so that
  /// many of a ring's oldest slots may be being overwritten at any time.
  std::size_t deposit_limit() const { return capacity_ / 4; }

  Fabric& fabric_;
  NodeId self_;
  std::size_t nodes_;
  bool eager_;
  std::size_t capacity_;
  Counter& write_notices_;
  /// The heads, then the rings.
  LazyArray<std::atomic<std::uint64_t>> words_;
  std::span<std::atomic<Position>> heads_;
  std::span<std::atomic<std::uint64_t>> rings_;
  Timestamp skipped_;
  Position deposited_ = 0;
};

}  // namespace edgedsm::lrc
