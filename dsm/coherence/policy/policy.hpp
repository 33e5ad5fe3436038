// The seam between what keeps memory right and what makes it fast.
//
// A policy only advises: what to fetch ahead, open, keep open, push or move. The protocol follows
// advice only where that is safe, so no answer can give a wrong value.
#pragma once

#include <algorithm>
#include <memory>

#include "base/tuning.hpp"
#include "coherence/page_state.hpp"

namespace edgedsm {

/// What to do with a page once it is valid.
enum class Intent : std::uint8_t {
  /// Leave it closed, so that the policy hears of its first use.
  hide,
  read,
  /// Open it for writing, with a twin.
  write,
  /// The same, but a home makes no twin, and so sends a notice whether or not it writes.
  write_blind,
};

/// Pages to make valid and open.
class Plan {
 public:
  struct Step {
    Page page;
    Intent intent;
  };
  static constexpr std::size_t capacity = max_read_ahead + 192;

  bool full() const { return count_ == capacity; }
  /// Does nothing if the plan is full.
  void add(Page page, Intent intent) {
    if (!full()) steps_[count_++] = {page, intent};
  }
  std::span<const Step> steps() const { return std::span(steps_).first(count_); }
  void clear() { count_ = 0; }
  /// Sorts the steps by page, and drops repeats and all pages from `end` on.
  void tidy(Page end) {
    const std::span steps = std::span(steps_).first(count_);
    std::ranges::sort(steps, {}, [](Step step) { return std::pair(step.page, step.intent); });
    const auto last = std::ranges::unique(steps, {}, &Step::page).begin();
    count_ = std::ranges::lower_bound(steps.begin(), last, end, {}, &Step::page) - steps.begin();
  }
  /// Of a tidy plan.
  bool has(Page page) const { return std::ranges::binary_search(steps(), page, {}, &Step::page); }

 private:
  std::array<Step, capacity> steps_;
  std::size_t count_ = 0;
};

/// What a policy may know of the pages.
class PageView {
 public:
  virtual ~PageView() = default;
  virtual std::size_t count() const = 0;
  virtual std::size_t page_bytes() const = 0;
  virtual State state(Page page) const = 0;
  virtual std::optional<NodeId> home(Page page) const = 0;
  virtual Access access(Page page) const = 0;
};

/// Every call has the page mutex, and may be in a fault handler or a callback.
class Policy {
 public:
  enum class Verdict : std::uint8_t {
    keep,
    /// Apply the update, but close the page, to see whether it is still used.
    hide,
    /// Ask the writers to send no more.
    stop,
  };

  virtual ~Policy() = default;

  // Faults.
  /// How many pages from this one on to claim as their home, if none has a home yet.
  virtual std::uint32_t claim(Page page, Access wanted) = 0;
  /// Adds the pages to deal with along with this one.
  virtual void on_fault(Page page, Access wanted, Plan& plan) = 0;
  /// Just before a miss: how many times to ask the home to send the page along with a grant.
  virtual std::uint16_t parcels_wanted(Page page) = 0;
  /// A fetch or a parcel is making the page valid.
  virtual void on_fetch(Page page) = 0;
  /// For a page that a parcel has made valid, or that the program has asked to prefetch.
  virtual Intent intent_for(Page page) = 0;

  // Releases.
  virtual void on_opened(Page page) = 0;
  /// Whether the page should stay writable, and be compared again at the next release.
  virtual bool keeps_open(Page page) = 0;
  /// `compared` is false if the page had no twin, and so counts as changed.
  virtual void on_released(Page page, bool changed, bool compared) = 0;
  /// Whether to send a diff of so many changed bytes to the readers that have asked for updates.
  virtual bool pushes(Page page, std::size_t bytes, std::size_t readers) = 0;
  /// At this node's first diff of the page between two barriers.
  virtual bool wants_home(Page page) = 0;

  // Acquires.
  virtual void on_acquire(bool at_barrier) = 0;
  /// Another node has written a page that this one has held. `invalidated` if that cost its copy.
  virtual void on_notice(Page page, bool invalidated) = 0;
  /// After such a notice that came without an update: whether to ask its writer for updates.
  virtual bool wants_updates(Page page, NodeId writer) = 0;
  virtual Verdict on_update(Page page, std::size_t bytes) = 0;
  /// More updates came for the page than could be kept, so they have been stopped.
  virtual void on_updates_overflowed(Page page) = 0;
  /// Adds pages to fetch in the background. Returns whether to ask again.
  virtual bool after_barrier(Plan& plan) = 0;
};

using PolicyMaker = std::function<std::unique_ptr<Policy>(const PageView&, const Tuning&)>;

std::unique_ptr<Policy> make_default_policy(const PageView& pages, const Tuning& tuning);

}  // namespace edgedsm
