// One node's simulated memory: a table of access that each load and store consults.
#pragma once

#include "base/program_view.hpp"
#include "sim/checker.hpp"
#include "sync/rights.hpp"

namespace edgedsm::simulated {

/// Shared memory is the statics, and then the heap.
struct Layout {
  /// Nothing is mapped there: loads and stores go through the table.
  static constexpr std::uintptr_t address = 0x2000'0000'0000;
  static constexpr std::size_t most_bytes = std::size_t{1} << 20;

  std::size_t page_bytes;
  std::size_t static_pages;
  std::size_t pages;
  /// How many pages may have memory on each node. It is empty if there is no bound.
  std::vector<std::size_t> bounds;
};

/// Copies go line by line, and other fibers may run in between.
class TableMemory final : public NodeMemory, public ProgramView, public MemoryGauge {
 public:
  /// With `forgets`, all pages fault again now and then, as they do under `mprotect`.
  TableMemory(const Layout& layout, Fibers& fibers, Checker& checker, Random random, bool forgets,
              NodeId self);

  /// Must be called before any load or store.
  void use(Protocol& protocol, Rights& rights) {
    protocol_ = &protocol;
    rights_ = &rights;
  }
  void protect() { protected_ = true; }
  /// Takes faults until the bytes, which lie in one page, may be used. Use them before any pause.
  Bytes reach(std::size_t offset, std::size_t bytes, Access wanted);

  std::size_t page_bytes() const override { return layout_.page_bytes; }
  std::size_t pages() const override { return layout_.pages; }
  Bytes data(PageRun run) const override {
    return bytes_.bytes().subspan(index(run.first) * page_bytes(), run.count * page_bytes());
  }
  Access access(Page page) const override { return access_.at(index(page)); }
  void set_access(PageRun run, Access access) override;
  void populate(PageRun /*run*/) override { fibers_.pause(); }

  bool is_protected() const override { return protected_; }
  PageRun next_touched(Page from) override;
  void copy_out(Page page, std::byte* copy) override;
  bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) override;
  void apply_diff(Page page, ConstBytes diff, bool exclusive) override;
  void install(PageRun run, ConstBytes bytes, Access access) override;
  void discard(PageRun run) override;

  MemoryUse measure() override;

  Bytes heap() const override;
  std::optional<Place> locate(std::uintptr_t address) const override;
  std::uintptr_t address_of(Page page) const override {
    return Layout::address + index(page) * page_bytes();
  }
  void set_ceiling(PageRun run, Limiter limiter, Access ceiling) override;
  std::uint64_t load(std::uintptr_t address, std::size_t bytes) override;
  void store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) override;
  std::uint64_t perform(std::uintptr_t address, const AtomicOperation& operation) override;

 private:
  /// A peer's remote write gives a page memory too, which only its bytes show.
  bool is_resident(Page page) const;

  Layout layout_;
  NodeId self_;
  Fibers& fibers_;
  Checker& checker_;
  Random random_;
  bool forgets_;
  Protocol* protocol_ = nullptr;
  Rights* rights_ = nullptr;
  bool protected_ = false;
  Reservation bytes_;
  std::vector<Access> access_;
  /// Pages that fault once although they have access.
  std::vector<bool> forgotten_;
  std::vector<Access> ceilings_;
  std::vector<bool> has_memory_;
};

}  // namespace edgedsm::simulated
