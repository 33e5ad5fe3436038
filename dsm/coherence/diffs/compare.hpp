// Finds the bytes in which a page differs from its twin.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace edgedsm {

/// Bytes that one mask word stands for.
inline constexpr std::size_t line_bytes = 64;

/// Sets bit `i % 64` of `mask[i / 64]` where byte `i` differs, and copies those bytes to the twin.
/// Each byte of the page is loaded once, so mask and twin agree even while the page is written.
/// Both buffers are aligned to 64 bytes. Returns whether anything differed.
using CompareFunction = bool (*)(const std::byte* page, std::byte* twin,
                                 std::span<std::uint64_t> mask);

struct Comparer {
  std::string_view name;
  CompareFunction compare;
};

/// Those that this processor can run, the fastest first.
std::vector<Comparer> comparers();

}  // namespace edgedsm
