// The seam that hides memory: its protection and its bytes.
#pragma once

#include "edgedsm/protocol.hpp"

namespace edgedsm {

constexpr PageRun run_between(Page first, Page end) {
  return {first, static_cast<std::uint32_t>(end - first)};
}
constexpr bool contains(PageRun run, Page page) { return page >= run.first && page < run.end(); }

/// `Memory`, with every step in which the layers copy a page that the program or a peer may be
/// using meanwhile. None of these steps is atomic. All need the mutex.
class NodeMemory : public Memory {
 public:
  /// Where peers find the pages.
  static constexpr multiedge::RegionId region{0};

  /// False while node 0 has shared memory to itself, and takes no faults.
  virtual bool is_protected() const = 0;
  /// The first run of pages from `from` on that has ever been touched; empty at the end.
  virtual PageRun next_touched(Page from) = 0;

  virtual void copy_out(Page page, std::byte* copy) = 0;
  /// Sets a bit of `mask` for each byte that differs from the twin, and brings the twin up to date.
  /// Returns whether any did.
  virtual bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) = 0;
  /// Stores the bytes of an encoded diff, and disturbs no other.
  virtual void apply_diff(Page page, ConstBytes diff) = 0;
  /// Fills closed pages, with zeros if `bytes` is empty, and then gives them `access`.
  virtual void install(PageRun run, ConstBytes bytes, Access access) = 0;
  /// Zeroes closed pages, and gives their memory back.
  virtual void discard(PageRun run) = 0;
};

struct AtomicOperation;

/// Memory as the program sees it. Loads and stores may fault, so hold no mutex.
class ProgramView {
 public:
  struct Place {
    Page page;
    std::uint32_t offset;
  };

  /// Who keeps the program from using a page as the protocol would let it.
  enum class Limiter : std::uint8_t { rights, program };

  virtual ~ProgramView() = default;

  virtual Bytes heap() const = 0;
  /// Empty for a private address.
  virtual std::optional<Place> locate(std::uintptr_t address) const = 0;
  /// Zero for a page that is in no part of the view.
  virtual std::uintptr_t address_of(Page page) const = 0;
  /// Limits the program's access to the pages, unknown to the protocol. It needs the mutex, and has
  /// no effect until memory is protected.
  virtual void set_ceiling(PageRun run, Limiter limiter, Access ceiling) = 0;
  /// An object of up to 8 bytes, in the low bytes of the value.
  virtual std::uint64_t load(std::uintptr_t address, std::size_t bytes) = 0;
  virtual void store(std::uintptr_t address, std::size_t bytes, std::uint64_t value) = 0;
  /// With the processor's own instruction. Returns the earlier value.
  virtual std::uint64_t perform(std::uintptr_t address, const AtomicOperation& operation) = 0;
};

}  // namespace edgedsm
