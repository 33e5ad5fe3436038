// What the heap's parts say to each other about a run of pages that is in use.
#pragma once

#include <array>

#include "edgedsm/protocol.hpp"

namespace edgedsm {

/// Cut short if need be, and always ended by a zero.
using BlockName = std::array<char, 36>;

inline BlockName block_name(std::string_view text) {
  BlockName name{};
  text.copy(name.data(), name.size() - 1);
  return name;
}

/// A large block, or a *slab*: pages that one node has cut into small blocks of one size.
struct Holding {
  /// Empty if there is none.
  PageRun run;
  /// Zero in a large block.
  std::uint16_t small_bytes;
  NodeId owner;
};

/// Pages that are renewed or spilled together.
struct FreedRuns {
  std::array<PageRun, 64> runs;
  std::size_t count;

  std::span<const PageRun> all() const { return std::span(runs).first(count); }
};

}  // namespace edgedsm
