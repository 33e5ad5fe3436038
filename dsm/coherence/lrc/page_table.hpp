// The page table: the one owner of each page's state, twin and access.
#pragma once

#include "coherence/built_in.hpp"

namespace edgedsm::lrc {

/// It is also the lock on the page mutex, which every other call needs.
///
/// A change of state that takes access away only queues the change of protection, so that many
/// share a system call. `settle` makes them, and must come before the mutex is let go.
class PageStates final : public PageView {
 public:
  explicit PageStates(const ProtocolParts& parts);

  void lock() { mutex_.lock(); }
  void unlock() {
    invariant(is_settled(), "no page has more access than its state allows");
    mutex_.unlock();
  }

  std::size_t count() const override { return count_; }
  std::size_t page_bytes() const override { return page_bytes_; }
  State state(Page page) const override {
    const Entry& entry = entries_[page];
    return entry.met                     ? entry.state
           : homes_.known(page) == self_ ? State::home_alone
                                         : State::invalid;
  }
  std::optional<NodeId> home(Page page) const override { return homes_.known(page); }
  Access access(Page page) const override { return memory_.access(page); }

  /// Whether the page's state has ever changed here.
  bool has_met(Page page) const { return entries_[page].met; }
  /// Visits all such pages.
  template <class Visit>
  void for_each_met(const Visit& visit) const {
    for (std::size_t group = 0; group < met_groups_.size(); ++group) {
      if (!met_groups_[group]) continue;
      for (std::size_t at = group * group_pages; at < std::min(count_, (group + 1) * group_pages);
           ++at) {
        if (has_met(page_at(at))) visit(page_at(at));
      }
    }
  }
  /// A freed page is sealed, and then forgotten. It has no access meanwhile.
  void seal(PageRun run);
  void forget(PageRun run);
  bool is_sealed(Page page) const { return sealing_ != 0 && lives_[page] == Life::sealed; }
  /// Whether a notice of the page may be from before it was freed.
  bool has_past(Page page) const { return any_past_ && lives_[page] != Life::first; }
  /// Whether a guess may fetch the page.
  bool is_missing(Page page) const { return state(page) == State::invalid && !is_sealed(page); }
  std::byte* twin(Page page) const { return entries_[page].twin; }

  /// The twin goes, unless the new state is an open one.
  void move(Page page, State to);
  /// To `dirty` or `home_dirty`. Only a home may do without a twin.
  void open(Page page, std::byte* twin);
  /// From now on, an open page at its home counts as changed.
  void drop_twin(Page page);
  /// A peer treats this node as the home of these pages, which it may not have known.
  void learn_own(PageRun run);

  /// A hidden page is closed to the program whatever its state, until it is revealed.
  void hide(Page page);
  void reveal(Page page) {
    if (entries_[page].hidden) entries_[page].hidden = false;
  }
  /// Queues the loss of write access for a page that stays open for now.
  void write_protect(Page page);
  void settle();
  bool is_settled() const { return closing_.empty() && protecting_.empty(); }

  /// The most access that the page may have.
  Access allowed(Page page) const;
  /// Gives each page that much.
  void grant(std::span<const Plan::Step> steps);
  /// Fills pages that have just become valid, and gives them their access. Empty `bytes` are zeros.
  void install(PageRun run, ConstBytes bytes);

 private:
  static constexpr std::size_t group_pages = 1024;

  enum class Life : std::uint8_t { first, sealed, later };
  struct Entry {
    std::byte* twin;
    State state;
    /// Until it is set, `state` means nothing: the page is invalid, or else its home's alone.
    bool met;
    bool hidden;
  };

  class RunQueue {
   public:
    explicit RunQueue(std::size_t capacity) : runs_(capacity) {}
    bool empty() const { return count_ == 0; }
    bool full() const { return count_ == runs_.size(); }
    void add(Page page) {
      if (empty() || runs_[count_ - 1].end() != page) runs_[count_++] = {page, 0};
      ++runs_[count_ - 1].count;
    }
    /// Empties it, and returns what it held, in order.
    std::span<const PageRun> take();

   private:
    LazyArray<PageRun> runs_;
    std::size_t count_ = 0;
  };

  void lower(Page page, Access to);
  void close_queued();

  NodeMemory& memory_;
  Homes& homes_;
  DiffSender& diffs_;
  Probe& probe_;
  Mutex& mutex_;
  NodeId self_;
  std::size_t count_;
  std::size_t page_bytes_;
  PageTable<Entry> entries_;
  LazyArray<bool> met_groups_;
  PageTable<Life> lives_;
  /// How many pages are sealed, and whether any ever was. These spare reading the table.
  std::size_t sealing_ = 0;
  bool any_past_ = false;
  RunQueue closing_;
  RunQueue protecting_;
};

using PageLock = std::unique_lock<PageStates>;

}  // namespace edgedsm::lrc
