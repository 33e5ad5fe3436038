// A diff as bytes, for a message.
//
// For each line of 64 bytes that has changed: its number in 16 bits, a 64-bit mask of the changed
// bytes, and those of its eight words that hold any. If all 64 have changed, the number's top bit
// is set and the mask is left out.
#pragma once

#include <bit>

#include "base/bytes.hpp"
#include "coherence/diffs/compare.hpp"

namespace edgedsm::diff {

inline constexpr std::uint64_t whole_line = ~std::uint64_t{0};

/// The longest that a page's diff can be.
constexpr std::size_t most_bytes(std::size_t page_bytes) {
  return page_bytes / line_bytes * (sizeof(std::uint16_t) + sizeof whole_line + line_bytes);
}

/// Encodes the bytes of `page` that `mask` selects, and returns the part of `room` that it used.
Bytes encode(const std::byte* page, std::span<const std::uint64_t> mask, Bytes room);

struct Line {
  std::size_t offset;
  std::uint64_t mask;
  /// Only the bytes that `mask` selects mean anything.
  std::array<std::uint64_t, 8> words;
};

/// Takes the first line off `diff`.
Line take_line(ConstBytes& diff);

/// With `exclusive`, nobody else is writing `page`, so its other bytes may be rewritten as they
/// are, which is faster.
void apply(const Line& line, std::byte* page, bool exclusive);
void apply(ConstBytes diff, std::byte* page, bool exclusive);

/// One way to do `encode` and `apply`. All of them agree on the bytes.
struct Codec {
  std::string_view name;
  Bytes (*encode)(const std::byte* page, std::span<const std::uint64_t> mask, Bytes room);
  void (*apply)(ConstBytes diff, std::byte* page, bool exclusive);
};

/// Those that this processor can run, the fastest first.
std::vector<Codec> codecs();

}  // namespace edgedsm::diff
