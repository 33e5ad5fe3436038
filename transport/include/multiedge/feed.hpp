// What a node may stream to its launcher while it runs.
#pragma once

#include <cstddef>
#include <cstdint>

namespace multiedge {

enum class Feed : char {
  /// A report as it stands, for the case that the job fails.
  counters = 'c',
  /// The launcher has asked for the counters by SIGURG, and now has all there is.
  done = 'd',
  trace = 't',
  sharing = 's',
  /// The names of allocations and statics, for virtual time's critical path.
  names = 'n',
  /// A `CapturedFrame`, and then the frame from the first byte of its MultiEdge header.
  capture = 'p',
  /// Signals that the program takes itself, as a 64-bit word in which signal n is bit n - 1.
  signals = 'g',
};

inline constexpr std::size_t max_post_bytes = (std::size_t{32} << 10) - 1;

struct CapturedFrame {
  /// Since 1970.
  std::int64_t time_ns;
  std::uint16_t to;  ///< a node, or `all_nodes`
  std::uint16_t link;
  std::uint32_t zero = 0;
};

}  // namespace multiedge
