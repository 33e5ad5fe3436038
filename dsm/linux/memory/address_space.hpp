// Shared memory on one node: a memory file, mapped once for the program and once for the runtime.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/page_locks.hpp"
#include "base/program_view.hpp"
#include "base/tuning.hpp"
#include "coherence/diffs/compare.hpp"
#include "linux/memory/extents.hpp"
#include "linux/memory/program_image.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {

/// The file holds the program's statics, then room for its libraries' statics, and then the heap.
/// The program's view starts wide open, so that `main` initialises at full speed; `protect` ends
/// that. Any thread may make any call, and changes of different pages' protection run side by side.
class AddressSpace final : public NodeMemory, public ProgramView {
 public:
  /// Only one node keeps the statics' first contents; elsewhere they start as zeros.
  AddressSpace(const Settings& settings, const ProgramImage& image, std::size_t heap_bytes,
               bool keep_statics, std::size_t workers, Waiter& waiter);
  ~AddressSpace() override;

  std::size_t page_bytes() const override { return std::size_t{1} << shift_; }
  std::size_t pages() const override { return runtime_view_.bytes().size() >> shift_; }
  Bytes data(PageRun run) const override {
    return runtime_view_.bytes().subspan(index(run.first) << shift_,
                                         std::size_t{run.count} << shift_);
  }
  Access access(Page page) const override { return access_[page].load(std::memory_order_relaxed); }
  void set_access(PageRun run, Access access) override;
  void close(std::span<const Page> pages) override;
  void populate(PageRun run) override;

  bool is_protected() const override { return protected_.load(std::memory_order_acquire); }
  PageRun next_touched(Page from) override;
  void copy_out(Page page, std::byte* copy) override {
    std::memcpy(copy, data({page, 1}).data(), page_bytes());
  }
  bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) override {
    return compare_(data({page, 1}).data(), twin, mask);
  }
  void apply_diff(Page page, ConstBytes diff, bool exclusive) override;
  void install(PageRun run, ConstBytes bytes, Access access) override;
  void discard(PageRun run) override;

  Bytes heap() const override { return extents_.all().front().view; }
  std::optional<Place> locate(std::uintptr_t address) const override;
  std::uintptr_t address_of(Page page) const override;
  void set_ceiling(PageRun run, Limiter limiter, Access ceiling) override;
  std::uint64_t load(std::uintptr_t address, std::size_t bytes) override;
  void store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) override;
  std::uint64_t perform(std::uintptr_t address, const AtomicOperation& operation) override;

  const Extents& extents() const { return extents_; }
  /// Makes a library's statics shared. They read as zeros until somebody writes them. Every node
  /// adds the same ones in the same order. It throws if there is no room.
  PageRun add_statics(Bytes view);
  Access ceiling(Page page, Limiter limiter) const {
    return static_cast<Access>(
        static_cast<int>(Access::write) -
        lowered_[page][static_cast<int>(limiter)].load(std::memory_order_relaxed));
  }
  /// What the program can do with the page now: its access, unless a ceiling is lower.
  Access opening(Page page) const { return openings_[page].load(std::memory_order_relaxed); }
  Bytes runtime_view() const { return runtime_view_.bytes(); }
  const Protection& protection() const { return *protection_; }
  /// Empty for a private address.
  std::optional<Page> page_of(const volatile void* address) const;
  /// The pages that a range of the program's view overlaps; empty unless all of it is shared.
  std::optional<PageRun> pages_of(const void* address, std::size_t bytes) const;
  PageRun pages_at(std::size_t file_offset, std::size_t bytes) const;
  std::size_t resident_bytes() const;

  /// Closes every page.
  void protect();
  /// Opens the page as far as is recorded, in case the kernel or `shut` has closed it. Returns
  /// that opening.
  Access refresh(Page page);
  /// Closes pages and leaves their recorded access as it is, until `reopen`.
  void shut(PageRun run);
  void reopen(PageRun run);
  /// Whether code may run in it, as it must on the shared stacks of some programs.
  bool is_executable() const { return executable_; }

 private:
  enum class Backing : std::uint8_t { none, in_file, in_runtime_view };

  class Lock;

  template <class Visit>
  void for_extents(PageRun run, Visit visit) const;
  void map_view(const Extent& segment, int placement);
  Access lowest_ceiling(Page page) const {
    return std::min({ceiling(page, Limiter::rights), ceiling(page, Limiter::program),
                     ceiling(page, Limiter::use_sample)});
  }
  Access allowed(Page page) const { return std::min(access(page), lowest_ceiling(page)); }
  void note_access(const auto& pages, Access access);
  /// Changes the pages' protection to what is `allowed`.
  void apply(PageRun run);
  /// Each call that closes pages interrupts every worker of the node. So this closes runs that lie
  /// near each other in one call, with the open pages between them, which `apply` then reopens.
  void close_with_gaps(std::span<const Page> pages);
  void close_now(PageRun run);
  /// The program's own ceilings hold before `protect` too, by plain `mprotect`.
  void limit_open_view(PageRun run, Access ceiling);
  void record(PageRun run, Access opening);
  void close_everything();
  /// `install` in one system call, for pages that have no memory yet. Returns how many
  /// bytes from the front it filled and opened.
  std::size_t install_fresh(PageRun run, ConstBytes bytes, Access access);

  unsigned shift_;
  bool cheap_pages_;
  bool executable_;
  std::size_t widest_open_gap_;
  CompareFunction compare_ = comparers().front().compare;
  multiedge::Descriptor file_;
  /// In the file: the end of the statics so far, and the start of the heap.
  std::size_t statics_end_ = 0;
  std::size_t heap_offset_;
  Extents extents_;
  Reservation runtime_view_;
  std::unique_ptr<Protection> protection_;
  /// Entries of the next three change under their pages' locks.
  PageLocks locks_;
  PageTable<std::atomic<Access>> access_;
  PageTable<std::atomic<Access>> openings_;
  /// For each limiter, by how many steps its ceiling is below `write`.
  PageTable<std::array<std::atomic<std::uint8_t>, 3>> lowered_;
  /// How far each page is known to have come. It may have come further.
  PageTable<std::atomic<Backing>> backing_;
  /// Every change takes this too while one call may change all pages: until `protect` has ended,
  /// and always under a back end that limits the number of runs.
  Mutex whole_mutex_;
  std::atomic<bool> is_sharded_{false};
  /// From a `shut` to the next `reopen`, no page may be opened in passing.
  std::atomic<bool> has_shut_pages_{false};
  /// Under such a back end, how many pages differ in their opening from the one before.
  std::size_t runs_ = 0;
  bool limited_while_open_ = false;
  std::atomic<bool> protected_{false};
};

}  // namespace edgedsm
