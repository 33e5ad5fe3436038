// The seam that hides memory: its protection, its bytes and its homes.
#pragma once

#include <optional>

#include "edgedsm/fabric.hpp"
#include "edgedsm/pages.hpp"

namespace edgedsm {

enum class Access : std::uint8_t { none, read, write };

/// This node's copy of shared memory. Any thread may make any call, and calls for different pages
/// run side by side. No copy is atomic: the program or a peer may be using the page meanwhile.
class NodeMemory {
 public:
  /// The region in which peers find the pages.
  static constexpr multiedge::RegionId region{0};

  virtual ~NodeMemory() = default;
  virtual std::size_t page_bytes() const = 0;
  virtual std::size_t pages() const = 0;
  /// The runtime's view of the pages, which is always writable.
  virtual Bytes data(PageRun run) const = 0;
  /// Where a peer's copy of the page is, for remote reads and writes.
  RemoteAddress remote(Page page) const { return {region, index(page) * page_bytes()}; }

  /// What the program may do with the page. At first it may do nothing. The kernel can close a
  /// page unasked, so a fault can come for a page that the protocol had opened.
  virtual Access access(Page page) const = 0;
  virtual void set_access(PageRun run, Access access) = 0;
  /// Takes all access away from pages that are in ascending order, in as few system calls as it
  /// can.
  virtual void close(std::span<const Page> pages) {
    RunJoiner closed([this](PageRun run) { set_access(run, Access::none); });
    for (const Page page : pages) closed.add(page);
  }
  /// Maps these pages in the runtime's view in one step, ahead of their use there, and gives them
  /// memory if they have none.
  virtual void populate(PageRun run) = 0;

  virtual void copy_out(Page page, std::byte* copy) = 0;
  /// Sets a bit of `mask` for each byte that differs from the twin, and brings the twin up to date.
  /// Returns whether any did.
  virtual bool compare(Page page, std::byte* twin, std::span<std::uint64_t> mask) = 0;
  /// Stores the bytes of an encoded diff, and disturbs no other. It is faster if the caller can
  /// promise with `exclusive` that nobody else is writing the page.
  virtual void apply_diff(Page page, ConstBytes diff, bool exclusive) = 0;
  /// Fills closed pages, with zeros if `bytes` is empty, and then gives them `access`.
  virtual void install(PageRun run, ConstBytes bytes, Access access) = 0;
  /// Zeroes closed pages, and gives their memory back.
  virtual void discard(PageRun run) = 0;

  /// False while node 0 has shared memory to itself, and takes no faults.
  virtual bool is_protected() const = 0;
  /// The first run of pages from `from` on that has ever been touched. It is empty at the end.
  virtual PageRun next_touched(Page from) = 0;
};

/// Which node is each page's home. A home holds the page's first contents.
class Homes {
 public:
  virtual ~Homes() = default;
  /// Empty until this node has found or learnt it.
  virtual std::optional<NodeId> known(Page page) const = 0;
  /// Waits until the first page's home is known. If it has none, the home policy gives it one, and
  /// with it the rest of the run, up to the first page that has a home.
  virtual void find(PageRun run) = 0;
  /// Takes the word of a node that knows, for pages whose home is unknown here.
  virtual void learn(PageRun run, NodeId home) = 0;
  /// Every node must record a move before any uses the pages again.
  virtual void move(PageRun run, NodeId home) = 0;
};

}  // namespace edgedsm
