// Which pages to evict, so that a stream does not push out the pages that are in use.
#pragma once

#include "edgedsm/policy.hpp"

namespace edgedsm::policy {

/// The pages that came last are on probation, and the oldest of those are evicted first. So a
/// stream only replaces its own pages. A page skips its probation if it is needed again before the
/// node has evicted half of its memory. When many do, the queue runs short, and the protocol's own
/// sweep finds room among the older pages.
class Probation {
 public:
  explicit Probation(const PageView& pages) : pages_(pages), marks_(pages.count()) {}

  void on_loaded(Page page) {
    const std::uint32_t mark = std::exchange(marks_[page], kept);
    if (mark > on_probation && mark_now() - mark < pages_.bound() / 2) return;
    marks_[page] = on_probation;
    if (end_ - first_ >= longest()) ++first_;
    queue_[end_++ % queue_.size()] = page;
  }

  // The newest stay, since they may have been fetched ahead of their use.
  void choose_victims(std::size_t wanted, Plan& victims) {
    while (victims.steps().size() < wanted && !victims.full() && end_ - first_ > longest() / 2) {
      const Page page = queue_[first_++ % queue_.size()];
      if (marks_[page] == on_probation) victims.add(page, Intent::hide);
    }
  }

  void on_evicted(Page page) {
    ++evictions_;
    marks_[page] = mark_now();
  }

 private:
  /// A greater mark is the count of evictions at the page's own.
  enum Mark : std::uint8_t { kept, on_probation };

  std::size_t longest() const { return std::min(queue_.size(), pages_.bound() / 8 + 1); }
  std::uint32_t mark_now() const { return std::max<std::uint32_t>(evictions_, on_probation + 1); }

  const PageView& pages_;
  PageTable<std::uint32_t> marks_;
  LazyArray<Page> queue_{std::min<std::size_t>(pages_.count(), 1 << 16)};
  std::size_t first_ = 0;
  std::size_t end_ = 0;
  std::uint32_t evictions_ = 0;
};

}  // namespace edgedsm::policy
