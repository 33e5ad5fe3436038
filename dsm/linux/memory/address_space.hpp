// Shared memory on one node: a memory file, mapped once for the program and once for the runtime.
#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include "base/bytes.hpp"
#include "base/failure.hpp"
#include "base/node_memory.hpp"
#include "base/tuning.hpp"
#include "coherence/diffs/compare.hpp"
#include "linux/memory/extents.hpp"
#include "linux/memory/program_image.hpp"
#include "multiedge/descriptor.hpp"

namespace edgedsm {

/// The file holds the program's statics, then room for its libraries' statics, and then the heap.
/// The program's view starts wide open, so that `main` initialises at full speed; `protect` ends
/// that.
class AddressSpace final : public NodeMemory, public ProgramView {
 public:
  /// Only one node keeps the statics' first contents; elsewhere they start as zeros.
  AddressSpace(const Settings& settings, const ProgramImage& image, std::size_t heap_bytes,
               bool keep_statics);
  ~AddressSpace() override;

  std::size_t page_bytes() const override { return std::size_t{1} << shift_; }
  std::size_t pages() const override { return runtime_view_.bytes().size() >> shift_; }
  Bytes data(PageRun run) const override {
    return runtime_view_.bytes().subspan(index(run.first) << shift_,
                                         std::size_t{run.count} << shift_);
  }
  multiedge::RemoteAddress remote(Page page) const override {
    return {region, index(page) << shift_};
  }
  Access access(Page page) const override { return access_[page]; }
  void set_access(PageRun run, Access access) override;
  void populate(PageRun run) override;

  bool is_protected() const override { return protected_.load(std::memory_order_acquire); }
  PageRun next_touched(Page from) override;
  void copy_out(Page page, std::byte* copy) override {
    std::memcpy(copy, data({page, 1}).data(), page_bytes());
  }
  bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) override {
    return compare_(data({page, 1}).data(), twin, mask);
  }
  void apply_diff(Page page, ConstBytes diff) override;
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
  /// adds the same ones in the same order. It needs the mutex, and throws if there is no room.
  PageRun add_statics(Bytes view);
  Access ceiling(Page page, Limiter limiter) const {
    return static_cast<Access>(static_cast<int>(Access::write) -
                               lowered_[page][static_cast<int>(limiter)]);
  }
  /// What the program can do with the page now: its access, unless a ceiling is lower.
  Access opening(Page page) const { return openings_[page]; }
  Bytes runtime_view() const { return runtime_view_.bytes(); }
  const Protection& protection() const { return *protection_; }
  /// Empty for a private address.
  std::optional<Page> page_of(const volatile void* address) const;
  /// The pages that a range of the program's view overlaps; empty unless all of it is shared.
  std::optional<PageRun> pages_of(const void* address, std::size_t bytes) const;
  PageRun pages_at(std::size_t file_offset, std::size_t bytes) const;
  std::size_t resident_bytes() const;

  /// Closes every page. This and `refresh` need the mutex.
  void protect();
  /// For a fault on a page whose recorded access should have allowed it.
  void refresh(Page page);
  /// Closes pages and leaves their recorded access as it is, until `reopen`. Both need the mutex.
  void shut(PageRun run);
  void reopen(PageRun run);
  /// Whether code may run in it, as it must on the shared stacks of some programs.
  bool is_executable() const { return executable_; }

 private:
  enum class Backing : std::uint8_t { none, in_file, in_runtime_view };

  template <class Visit>
  void for_extents(PageRun run, Visit visit) const;
  void map_view(const Extent& segment, int placement);
  Access allowed(Page page) const {
    return std::min(
        {access_[page], ceiling(page, Limiter::rights), ceiling(page, Limiter::program)});
  }
  /// Changes the pages' protection to what is `allowed`.
  void apply(PageRun run);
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
  CompareFunction compare_ = comparers().front().compare;
  multiedge::Descriptor file_;
  /// In the file: the end of the statics so far, and the start of the heap.
  std::size_t statics_end_ = 0;
  std::size_t heap_offset_;
  Extents extents_;
  Reservation runtime_view_;
  std::unique_ptr<Protection> protection_;
  PageTable<Access> access_;
  PageTable<Access> openings_;
  /// For each limiter, by how many steps its ceiling is below `write`.
  PageTable<std::array<std::uint8_t, 2>> lowered_;
  /// How far each page is known to have come. It may have come further.
  PageTable<std::atomic<Backing>> backing_;
  /// How many pages differ in their opening from the one before.
  std::size_t runs_ = 0;
  bool limited_while_open_ = false;
  std::atomic<bool> protected_{false};
};

}  // namespace edgedsm
