// The seam between what keeps memory right and what makes it fast.
//
// A policy only advises: what to fetch ahead, open, keep open, push or move. The protocol follows
// advice only where that is safe, so no answer can give a wrong value.
#pragma once

#include <algorithm>
#include <array>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

enum class State : std::uint8_t {
  // Away from the page's home.
  invalid,
  fetching,
  /// A notice came while the page was being fetched, so the fetch does not count.
  overtaken,
  /// Valid, and not writable.
  clean,
  /// Open for writing, with a twin.
  dirty,
  /// Dirty, and invalid as soon as its diff has been made.
  condemned,
  /// The home has lent this node the master copy, so it is writable and needs no twin.
  borrowed,

  // At its home, while another node has borrowed it.
  lent,
  /// This node has asked for it back.
  recalling,

  // At its home, which holds the master copy.
  /// A notice has been made for every copy that a peer has, so writes need no tracking.
  home_alone,
  /// Peers may have valid copies, so the page is not writable.
  home_shared,
  /// Open for writing. With a twin it gets a notice if it changes, and without one in any case.
  home_dirty,
};

constexpr bool at_home(State state) { return state >= State::home_alone; }
constexpr bool is_valid_copy(State state) { return state == State::clean || state == State::dirty; }
constexpr bool is_arriving(State state) {
  return state == State::fetching || state == State::overtaken || state == State::recalling;
}
/// Whether the program's next use of the page will be a miss.
constexpr bool is_absent(State state) { return state == State::invalid || state == State::lent; }
constexpr bool is_open(State state) {
  return state == State::dirty || state == State::condemned || state == State::home_dirty;
}

/// What to do with a page once it is valid.
enum class Intent : std::uint8_t {
  /// Leave it closed, so that the policy hears of its first use.
  hide,
  read,
  /// Open it for writing, with a twin.
  write,
  /// The same, but a home makes no twin, and so sends a notice whether or not it writes.
  write_blind,
  /// If the page must be fetched, take its master copy from the node that holds it. That saves the
  /// twin and the diff while no other node uses the page. Otherwise this is `write_blind`.
  borrow,
  /// The same, but leave a page that must be fetched closed, as `hide` does.
  borrow_hidden,
};

enum class LoanEnd : std::uint8_t {
  /// Another node wants to write the page.
  taken,
  /// Another node wants to read it, and this node keeps a copy.
  read,
  /// Another node has written its own copy of the page.
  conflict,
};

/// Pages to make valid and open.
class Plan {
 public:
  struct Step {
    Page page;
    Intent intent;
  };
  static constexpr std::size_t capacity = 704;

  /// The program itself has asked for the pages, so their copies must not lapse.
  bool is_requested = false;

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
    const auto key = [](Step step) { return std::pair(step.page, step.intent); };
    if (!std::ranges::is_sorted(steps, {}, key)) std::ranges::sort(steps, {}, key);
    const auto last = std::ranges::unique(steps, {}, &Step::page).begin();
    count_ = std::ranges::lower_bound(steps.begin(), last, end, {}, &Step::page) - steps.begin();
  }
  /// For a page of a tidy plan.
  void set(Page page, Intent intent) {
    std::ranges::lower_bound(std::span(steps_).first(count_), page, {}, &Step::page)->intent =
        intent;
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
  /// The worker that is calling the policy, or -1 for any other thread.
  virtual int worker() const = 0;
  /// During `on_fault`: how many bytes into its page the faulting access lies.
  virtual std::size_t fault_offset() const = 0;
  /// The address of the instruction that made that access, or zero in a thread that is no worker.
  virtual std::uintptr_t fault_instruction() const = 0;
  virtual NodeId self() const = 0;
  virtual std::size_t nodes() const = 0;
  /// How many pages may have memory on this node.
  virtual std::size_t bound() const = 0;
};

/// Each node has one. Calls come one at a time, and may be in the fault
/// handler or a callback: so do not wait, throw, call malloc or stdio, or touch the program's
/// memory.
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
  /// How many pages from this one on to claim as their home, if none has a home yet: 1 to 512.
  virtual std::uint32_t claim(Page page, Access wanted) = 0;
  /// Adds the pages to deal with along with this one.
  virtual void on_fault(Page page, Access wanted, Plan& plan) = 0;
  /// Just before a miss: how many times to ask the home to send the page along with a grant.
  virtual std::uint16_t parcels_wanted(Page page) = 0;
  /// A fetch or a parcel is making the page valid.
  virtual void on_fetch(Page page) = 0;
  /// A page has come, and most of its words differ from this node's last copy, or do not. This
  /// is told from the third fetch on, until they do.
  virtual void on_refetched(Page /*page*/, bool /*rewritten*/) {}
  /// For a page that a parcel has made valid, or that the program has asked to prefetch.
  virtual Intent intent_for(Page page) = 0;

  // Releases.
  virtual void on_opened(Page page) = 0;
  /// Whether the page should stay writable, and be compared again at the next release. A home also
  /// asks before it opens a page for a write, since that takes a twin.
  virtual bool keeps_open(Page page) = 0;
  /// `compared` is false if the page had no twin, and so counts as changed.
  virtual void on_released(Page page, bool changed, bool compared) = 0;
  /// This node has sent the page's home a diff of so many changed bytes.
  virtual void on_diff(Page /*page*/, std::size_t /*bytes*/) {}
  /// Whether to send a diff of so many changed bytes to the readers that have asked for updates.
  virtual bool pushes(Page page, std::size_t bytes, std::size_t readers) = 0;
  /// At this node's first diff of the page between two barriers.
  virtual bool wants_home(Page page) = 0;
  /// An interval in which pages changed has closed.
  virtual void on_interval() {}

  // Acquires.
  virtual void on_acquire(bool at_barrier) = 0;
  /// Another node has written a page that this one has held. `invalidated` if that cost its copy.
  virtual void on_notice(Page page, bool invalidated) = 0;
  /// After such a notice that came without an update: whether to ask its writer for updates.
  virtual bool wants_updates(Page page, NodeId writer) = 0;
  virtual Verdict on_update(Page page, std::size_t bytes) = 0;
  /// More updates came for the page than could be kept, so they have been stopped.
  virtual void on_updates_overflowed(Page page) = 0;
  /// The nodes have met at a barrier, whose acquire comes next. `name` is the same whenever the
  /// program passes that barrier from the same place, or starts the same parallel region.
  virtual void on_barrier(std::uint64_t /*name*/) {}
  /// Adds pages to fetch and open before the workers go on. Returns whether to ask again, up to 64
  /// times.
  virtual bool after_barrier(Plan& plan) = 0;

  // At a page's home.
  /// A peer wants a copy of a page that this node can write. If this returns true, the page stays
  /// writable, and the copy *lapses*: the next release makes a notice for it, changed or not.
  /// `is_scattered` says that the request has many runs, and `digest` stands for a few of the
  /// page's words.
  virtual bool lets_copy_lapse(Page /*page*/, bool /*is_scattered*/, std::uint32_t /*digest*/) {
    return false;
  }
  /// For each notice of another node's write: whether to give the page's home to a node that its
  /// address picks, at one of the next barriers.
  virtual bool gives_home_away(Page /*page*/, NodeId /*writer*/) { return false; }

  // Loans.
  /// Another node has borrowed a page of this home's.
  virtual void on_lent(Page /*page*/) {}
  /// This node has given back a page that it had borrowed.
  virtual void on_loan_ended(Page /*page*/, LoanEnd /*cause*/) {}

  // Eviction.
  /// The page is getting memory here, for a copy or at its first touch.
  virtual void on_loaded(Page /*page*/) {}
  /// The node is short of memory. Add about `wanted` pages to evict; their intents do not count. If
  /// that frees too few, the node evicts pages that it sees to be unused.
  virtual void choose_victims(std::size_t /*wanted*/, Plan& /*victims*/) {}
  /// The page has lost its memory: its copy has been dropped, or its home is moving away.
  virtual void on_evicted(Page /*page*/) {}
};

class Counters {
 public:
  virtual ~Counters() = default;
  /// The counter that the statistics show under `dsm`. It is made on first use, so call this only
  /// during set-up.
  virtual Counter& named(std::string_view name) = 0;
};

struct PolicyServices {
  const PageView& pages;
  /// The built-in policy, as the job's settings tune it. It knows only what it is passed.
  Policy& standard;
  Options& options;
  Counters& counters;
  NodeId self;
  std::size_t nodes;
};

/// Passes every call on to the standard policy. Derive from it, and override what your idea
/// changes.
class Amendment : public Policy {
 public:
  explicit Amendment(const PolicyServices& services) : next_(services.standard) {}

  std::uint32_t claim(Page page, Access wanted) override { return next_.claim(page, wanted); }
  void on_fault(Page page, Access wanted, Plan& plan) override {
    next_.on_fault(page, wanted, plan);
  }
  std::uint16_t parcels_wanted(Page page) override { return next_.parcels_wanted(page); }
  void on_fetch(Page page) override { next_.on_fetch(page); }
  void on_refetched(Page page, bool rewritten) override { next_.on_refetched(page, rewritten); }
  Intent intent_for(Page page) override { return next_.intent_for(page); }
  void on_opened(Page page) override { next_.on_opened(page); }
  bool keeps_open(Page page) override { return next_.keeps_open(page); }
  void on_released(Page page, bool changed, bool compared) override {
    next_.on_released(page, changed, compared);
  }
  bool pushes(Page page, std::size_t bytes, std::size_t readers) override {
    return next_.pushes(page, bytes, readers);
  }
  void on_diff(Page page, std::size_t bytes) override { next_.on_diff(page, bytes); }
  bool wants_home(Page page) override { return next_.wants_home(page); }
  void on_interval() override { next_.on_interval(); }
  void on_acquire(bool at_barrier) override { next_.on_acquire(at_barrier); }
  void on_notice(Page page, bool invalidated) override { next_.on_notice(page, invalidated); }
  bool wants_updates(Page page, NodeId writer) override {
    return next_.wants_updates(page, writer);
  }
  Verdict on_update(Page page, std::size_t bytes) override { return next_.on_update(page, bytes); }
  void on_updates_overflowed(Page page) override { next_.on_updates_overflowed(page); }
  void on_barrier(std::uint64_t name) override { next_.on_barrier(name); }
  bool after_barrier(Plan& plan) override { return next_.after_barrier(plan); }
  bool lets_copy_lapse(Page page, bool is_scattered, std::uint32_t digest) override {
    return next_.lets_copy_lapse(page, is_scattered, digest);
  }
  bool gives_home_away(Page page, NodeId writer) override {
    return next_.gives_home_away(page, writer);
  }
  void on_lent(Page page) override { next_.on_lent(page); }
  void on_loan_ended(Page page, LoanEnd cause) override { next_.on_loan_ended(page, cause); }
  void on_loaded(Page page) override { next_.on_loaded(page); }
  void choose_victims(std::size_t wanted, Plan& victims) override {
    next_.choose_victims(wanted, victims);
  }
  void on_evicted(Page page) override { next_.on_evicted(page); }

 private:
  Policy& next_;
};

/// Changes whenever a policy's library must be rebuilt.
inline constexpr std::uint32_t policy_interface = 2;

/// What `--policy PATH.so` looks for in the library.
struct PolicyEntry {
  std::uint32_t interface;
  Policy* (*make)(const PolicyServices&);
};

}  // namespace edgedsm

/// Makes `Class`, which is constructed from `const PolicyServices&`, the library's policy.
#define EDGEDSM_POLICY(Class)                                                                    \
  extern "C" [[gnu::visibility("default")]] const edgedsm::PolicyEntry edgedsm_policy {          \
    edgedsm::policy_interface, [](const edgedsm::PolicyServices& services) -> edgedsm::Policy* { \
      return new Class(services);                                                                \
    }                                                                                            \
  }
