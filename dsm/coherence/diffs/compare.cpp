#include "coherence/diffs/compare.hpp"

#include <cstring>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace edgedsm {
namespace {

/// A bit for each byte of `word` that is not zero.
std::uint64_t nonzero_bytes(std::uint64_t word) {
  constexpr std::uint64_t low_bits = 0x7f7f7f7f7f7f7f7f;
  const std::uint64_t high_bits = (((word & low_bits) + low_bits) | word) & ~low_bits;
  return (high_bits >> 7) * 0x0102040810204080 >> 56;
}

// The loads from the page are volatile, so that the compiler cannot repeat them.

bool compare_portable(const std::byte* page, std::byte* twin, std::span<std::uint64_t> mask) {
  const auto* now = reinterpret_cast<const volatile std::uint64_t*>(page);
  std::uint64_t any = 0;
  for (std::uint64_t& line : mask) {
    line = 0;
    for (unsigned byte = 0; byte < line_bytes; byte += 8, twin += 8) {
      const std::uint64_t word = *now++;
      std::uint64_t before = 0;
      std::memcpy(&before, twin, 8);
      if (word == before) continue;
      std::memcpy(twin, &word, 8);
      line |= nonzero_bytes(word ^ before) << byte;
    }
    any |= line;
  }
  return any != 0;
}

#if defined(__x86_64__)

[[gnu::target("avx2")]] bool compare_avx2(const std::byte* page, std::byte* twin,
                                          std::span<std::uint64_t> mask) {
  const auto* now = reinterpret_cast<const volatile __m256i*>(page);
  auto* before = reinterpret_cast<__m256i*>(twin);
  // Which lines differ is hard to predict, so those that do not are stored here, with no branch.
  __m256i unchanged[2];
  std::uint64_t any = 0;
  for (std::uint64_t& line : mask) {
    const __m256i low = *now++;
    const __m256i high = *now++;
    const auto low_equal =
        static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(low, before[0])));
    const auto high_equal =
        static_cast<std::uint32_t>(_mm256_movemask_epi8(_mm256_cmpeq_epi8(high, before[1])));
    line = ~(std::uint64_t{high_equal} << 32 | low_equal);
    volatile __m256i* const targets[2]{unchanged, before};
    targets[line != 0][0] = low;
    targets[line != 0][1] = high;
    before += 2;
    any |= line;
  }
  return any != 0;
}

[[gnu::target("avx512bw")]] bool compare_avx512(const std::byte* page, std::byte* twin,
                                                std::span<std::uint64_t> mask) {
  const auto* now = reinterpret_cast<const volatile __m512i*>(page);
  auto* before = reinterpret_cast<__m512i*>(twin);
  std::uint64_t any = 0;
  for (std::uint64_t& line : mask) {
    const __m512i bytes = *now++;
    line = _mm512_cmpneq_epi8_mask(bytes, *before);
    if (line != 0) *before = bytes;
    ++before;
    any |= line;
  }
  return any != 0;
}

#endif

}  // namespace

std::vector<Comparer> comparers() {
  std::vector<Comparer> usable;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw")) usable.push_back({"avx512", compare_avx512});
  if (__builtin_cpu_supports("avx2")) usable.push_back({"avx2", compare_avx2});
#endif
  usable.push_back({"portable", compare_portable});
  return usable;
}

}  // namespace edgedsm
