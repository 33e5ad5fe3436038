// The home's record of diffs that have overtaken earlier ones.
//
// A node that has been sent a third node's diff as an update may write the page before that diff
// has reached the home. Its own diff therefore names the versions that it follows. If the home
// lacks one, it stores the diff all the same, and shields its bytes from that writer's diffs until
// the version has come. Until then the page is incomplete, but whoever may use those bytes knows of
// both diffs, and so waits for both versions.
#pragma once

#include "coherence/lrc/tables.hpp"

namespace edgedsm::lrc {

/// Every call needs the page's lock.
class EarlyDiffs {
 public:
  explicit EarlyDiffs(Tables& tables);

  /// Calls `store` with all of the diff that no later one has overwritten.
  void land(const DiffSender::Landing& landing, const auto& store) {
    if (count_ == 0 && !is_early(landing)) return store(landing.diff);
    const std::scoped_lock lock(mutex_);
    store(sort_out(landing));
  }

 private:
  /// The diffs of `late_writer` before that version must leave some bytes of the page alone.
  struct Shield {
    Page page;
    NodeId late_writer;
    Position version;
  };

  Timestamp followed_by(const DiffSender::Landing& landing) const;
  bool is_early(const DiffSender::Landing& landing) const;
  // The rest needs the mutex.
  ConstBytes sort_out(const DiffSender::Landing& landing);
  void drop_spent_shields();
  void add_shield(Shield shield, std::span<const std::uint64_t> bytes);
  std::span<std::uint64_t> mask_of(std::size_t shield) const {
    return {&masks_[shield * mask_.size()], mask_.size()};
  }

  Tables& tables_;
  Counter& early_diffs_ = tables_.counter("early_diffs");
  /// It comes after the pages' locks, and before the tables' mutex.
  Mutex mutex_{tables_.messenger.waiter()};
  // The diff that is being sorted out.
  std::vector<std::uint64_t> mask_;
  std::vector<std::byte> bytes_;
  std::vector<std::byte> encoded_;

  LazyArray<Shield> shields_;
  LazyArray<std::uint64_t> masks_;
  std::atomic<std::size_t> count_{0};
};

}  // namespace edgedsm::lrc
