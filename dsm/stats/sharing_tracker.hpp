// For `--sharing`: which pages this node reads, and which bytes it changes.
#pragma once

#include <mutex>

#include "base/program_view.hpp"
#include "base/records/records.hpp"
#include "base/thread.hpp"
#include "stats/memory_names.hpp"

namespace edgedsm {

/// A protocol's faults do not show use: it opens pages ahead, and a home's pages stay open. So this
/// stands between the protocol and memory. It notes the access that the protocol allows, and gives
/// the program that access only when a fault shows that it is used. It keeps twins of its own.
///
/// A visit lasts from the first use of a page until the protocol takes the page away.
class SharingTracker final : public NodeMemory {
 public:
  SharingTracker(multiedge::Job& job, NodeMemory& memory, const ProgramView& view,
                 std::uintptr_t load_address, Waiter& waiter);

  std::size_t page_bytes() const override { return memory_.page_bytes(); }
  std::size_t pages() const override { return memory_.pages(); }
  Bytes data(PageRun run) const override { return memory_.data(run); }
  Access access(Page page) const override {
    return pages_[page].allowed.load(std::memory_order_relaxed);
  }
  void set_access(PageRun run, Access access) override;
  void populate(PageRun run) override { memory_.populate(run); }
  bool is_protected() const override { return memory_.is_protected(); }
  PageRun next_touched(Page from) override { return memory_.next_touched(from); }
  void copy_out(Page page, std::byte* copy) override { memory_.copy_out(page, copy); }
  bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) override {
    return memory_.compare(page, twin, mask);
  }
  /// Keeps another node's diff from being taken for this node's writing.
  void apply_diff(Page page, ConstBytes diff, bool exclusive) override;
  void install(PageRun run, ConstBytes bytes, Access access) override {
    memory_.install(run, bytes, Access::none);
    set_access(run, access);
  }
  void discard(PageRun run) override { memory_.discard(run); }

  /// At each fault. True if the fault was the tracker's own, and is now resolved.
  bool admit(const void* address, Page page, Access wanted);

  void charge(SharingRecord::Kind kind, std::uintptr_t address, std::int64_t ns);
  MemoryNames& names() { return names_; }
  /// The timed part begins, or resumes. With `afresh`, all that went before is forgotten.
  void begin(bool afresh);
  void end();
  /// Sends the profile, the first time.
  void finish();

 private:
  struct Use {
    bool has_twin;
    std::uint32_t visits;
    std::uint32_t writing_visits;
    std::atomic<Access> allowed;
    /// The most that the current visit has used.
    Access used;
    bool listed;
  };

  void open(Page page, Access wanted);
  /// Ends every visit.
  void close_all();
  void note_changes(Page page, std::size_t offset, std::size_t bytes);
  void drop_twin(Page page);
  std::span<std::uint8_t> changes_of(Page page) const;
  std::span<Page> listed() const { return {listed_.data(), listed_count_}; }

  NodeMemory& memory_;
  const ProgramView& view_;
  Mutex mutex_;
  MemoryNames names_;
  FeedBuffer& feed_ = names_.feed();
  std::atomic<bool> timed_{false};
  std::int64_t ended_ns_ = 0;
  bool finished_ = false;
  PageTable<Use> pages_;
  /// A bit for each byte of shared memory.
  LazyArray<std::uint8_t> changes_;
  /// The pages that have ever been opened.
  LazyArray<Page> listed_;
  std::size_t listed_count_ = 0;
  /// A page's twin has the page's own offset here.
  Reservation twins_;
};

}  // namespace edgedsm
