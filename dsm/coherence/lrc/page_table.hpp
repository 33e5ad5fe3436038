// The page table: one record for each page, with its state, its twin and what else is known.
#pragma once

#include <bitset>

#include "base/page_locks.hpp"
#include "coherence/built_in.hpp"

namespace edgedsm::lrc {

using NodeSet = std::bitset<max_nodes>;

/// Pages in ascending order, as many as one fault or one batch deals with.
class PageList {
 public:
  static constexpr std::size_t capacity = Plan::capacity;

  // The pages are left unset, so that a fault does not pay for clearing them.
  PageList() {}  // NOLINT(modernize-use-equals-default)
  explicit PageList(const auto& pages) {
    for (const Page page : pages) add(page);
  }
  explicit PageList(const Plan& plan) {
    for (const Plan::Step step : plan.steps()) add(step.page);
  }

  void add(Page page) {
    invariant(count_ < capacity && (empty() || pages_[count_ - 1] < page), "pages come in order");
    pages_[count_++] = page;
  }
  bool empty() const { return count_ == 0; }
  const Page* begin() const { return pages_.data(); }
  const Page* end() const { return pages_.data() + count_; }
  operator std::span<const Page>() const { return {begin(), count_}; }
  void for_each_run(const auto& visit) const {
    RunJoiner runs(visit);
    for (const Page page : *this) runs.add(page);
  }

 private:
  std::array<Page, capacity> pages_;
  std::size_t count_ = 0;
};

/// A node that reads a few pages in every 128 KiB still pays for the memory of all their records.
/// So what only updates need is kept in tables of their own.
struct Record {
  // These change only under both the page's lock and the tables' mutex, so either will do to read
  // them.
  std::byte* twin;
  /// A thread that waits for a fetch reads this with no lock.
  std::atomic<State> state;
  /// Until this is set, `state` means nothing: the page is invalid, or else its home's alone.
  std::atomic<bool> met;
  /// The page is closed to the program whatever its state, so that its next use is seen.
  bool hidden;
  /// While the page is lent, the node that holds it.
  std::uint8_t borrower;

  // These need the page's lock.
  /// How many peers' remote reads are copying the page.
  std::uint8_t remote_reads;
  /// Before a fetch, a digest of a few words of the old copy.
  std::uint32_t digest;
  /// How often it has been fetched, up to twice. It is higher once the page is known to be
  /// rewritten.
  std::uint8_t fetches;
  /// A peer's diff has landed here, so the next may come at any time.
  bool had_diff;
  /// The last remote write that sends the page from where it lies, unless that is known to be over.
  Handle sent_in_place;

  // The rest needs the tables' mutex.
  /// What to do with the page when its fetch ends.
  Intent intent;
  /// At the home: how many fetches of this node's own are taking the page back.
  std::uint8_t recalls;
  /// The low bits of the count of releases when the page was last closed to bound the twins.
  std::uint8_t shed_at;
  /// It is in the list of dirty pages.
  bool listed : 1;
  /// What the acquire that is under way has still to do with it.
  bool noticed : 1;
  bool to_invalidate : 1;
  bool to_hide : 1;
  /// A diff has landed here that readers also got as an update.
  bool had_pushed_diff : 1;
  /// It has had an update whose diff was not known to be at the home.
  bool had_early_update : 1;
  /// It has a flag whose writes may race.
  bool is_raced : 1;
  /// A peer may want it sent with a grant.
  bool subscribed : 1;
  /// This node may take the page's home over at the end of the epoch.
  bool claims_home : 1;
  /// This node is its home, and wants to give that away.
  bool is_gift : 1;
  /// It has memory here for the sake of a copy, which may have become invalid since.
  bool holds_copy : 1;
  /// Its last copy here was evicted.
  bool was_evicted : 1;
  /// The low bits of the last epoch in which this node sent a diff of it.
  std::uint32_t written_in_epoch;
};

/// Each page has a lock of its own, which guards its bytes, its twin and its protection. So every
/// system call, copy and compare holds up only threads that need the same pages.
class PageStates final : public PageView {
 public:
  PageStates(const ProtocolParts& parts, const Room& room, NodeId self);

  std::size_t count() const override { return count_; }
  std::size_t page_bytes() const override { return page_bytes_; }
  State state(Page page) const override {
    const Record& record = records_[page];
    return record.met.load(std::memory_order_acquire) ? record.state.load(std::memory_order_relaxed)
           : homes_.known(page) == self_              ? State::home_alone
                                                      : State::invalid;
  }
  std::optional<NodeId> home(Page page) const override { return homes_.known(page); }
  Access access(Page page) const override { return memory_.access(page); }
  int worker() const override { return waiter_.this_thread().worker; }
  std::size_t fault_offset() const override { return waiter_.this_thread().fault_offset; }
  std::uintptr_t fault_instruction() const override {
    return waiter_.this_thread().fault_instruction;
  }
  NodeId self() const override { return self_; }
  std::size_t nodes() const override { return nodes_; }
  std::size_t bound() const override { return room_.bound(); }

  /// A record takes memory once it is written, so write only what changes.
  Record& operator[](Page page) const { return records_[page]; }
  std::byte* twin(Page page) const { return records_[page].twin; }
  /// Whether the page's state has ever changed here.
  bool has_met(Page page) const { return records_[page].met.load(std::memory_order_relaxed); }
  /// Visits all such pages. It needs the tables' mutex.
  void for_each_met(const auto& visit) const {
    for (std::size_t group = 0; group < met_groups_.size(); ++group) {
      if (!met_groups_[group]) continue;
      for (std::size_t at = group * group_pages; at < std::min(count_, (group + 1) * group_pages);
           ++at) {
        if (has_met(page_at(at))) visit(page_at(at));
      }
    }
  }
  bool is_sealed(Page page) const { return life_of(page) >= Life::freed; }
  /// These are the two reasons for that.
  bool is_freed(Page page) const { return life_of(page) == Life::freed; }
  bool is_spilling(Page page) const { return life_of(page) == Life::spilling; }
  /// How many pages hold copies. It needs no lock.
  std::size_t copies() const { return copies_; }
  /// Whether a notice of the page may be from before it was freed or spilled.
  bool has_past(Page page) const { return life_of(page) != Life::first; }
  /// Whether a guess may fetch the page.
  bool is_missing(Page page) const { return is_absent(state(page)) && !is_sealed(page); }
  /// Whether the program could use the page with no fetch.
  bool is_present(Page page) const {
    const State now = state(page);
    return at_home(now) || is_valid_copy(now) || now == State::borrowed;
  }
  bool is_locked(Page page) const { return locks_.is_locked(page); }
  /// Whether the page is at its home, and another node holds its master copy.
  bool is_lent(Page page) const {
    return state(page) == State::lent || state(page) == State::recalling;
  }
  /// The most access that the page may have.
  Access allowed(Page page) const;

  // These need the pages' locks and the tables' mutex. They leave the protection to `settle`.
  /// The twin goes, unless the new state is an open one.
  void move(Page page, State to);
  void drop_twin(Page page);
  void set_holds_copy(Page page, bool holds);
  /// A page that is freed or spilled is sealed, and then forgotten. It has no access meanwhile.
  void seal(Page page, bool for_spill);
  void forget(Page page);
  void hide(Page page);

  // These need the pages' locks only.
  /// A peer treats this node as the home of these pages, which it may not have known.
  void learn_own(PageRun run);
  /// Takes away the access that the pages' states no longer allow.
  void settle(std::span<const Page> pages);
  /// Takes writing away from the first pages, and all access from the second.
  void lower(const PageList& read_only, std::span<const Page> closed);
  /// Gives each page all that its state allows.
  void grant(std::span<const Page> pages);
  /// Fills pages that have just become valid, and gives them their access. Empty `bytes` are zeros.
  void install(PageRun run, ConstBytes bytes);

  /// Holds the locks of some pages while it lives. It comes before the tables' mutex.
  class Lock {
   public:
    Lock(PageStates& table, const auto& pages) : table_(table), pages_(pages) {
      table.locks_.lock(pages_);
    }
    Lock(PageStates& table, Page page) : Lock(table, PageRun{page, 1}) {}
    ~Lock();
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;

    const PageList& pages() const { return pages_; }

   private:
    PageStates& table_;
    PageList pages_;
  };

 private:
  static constexpr std::size_t group_pages = 1024;
  enum class Life : std::uint8_t { first, later, freed, spilling };

  Life life_of(Page page) const {
    return any_past_.load(std::memory_order_relaxed) ? lives_[page].load(std::memory_order_acquire)
                                                     : Life::first;
  }

  NodeMemory& memory_;
  Homes& homes_;
  DiffSender& diffs_;
  Probe& probe_;
  Waiter& waiter_;
  const Room& room_;
  NodeId self_;
  std::size_t nodes_;
  std::size_t count_;
  std::size_t page_bytes_;
  PageLocks locks_;
  PageTable<Record> records_;
  LazyArray<bool> met_groups_;
  /// These are apart from the records, since a freed block may be huge and hardly used.
  PageTable<std::atomic<Life>> lives_;
  std::atomic<bool> any_past_{false};
  std::atomic<std::size_t> copies_{0};
};

using PageLock = PageStates::Lock;

}  // namespace edgedsm::lrc
