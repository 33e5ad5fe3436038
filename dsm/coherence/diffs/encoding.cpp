#include "coherence/diffs/encoding.hpp"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace edgedsm::diff {
namespace {

constexpr std::uint16_t whole_flag = 0x8000;

/// Entry i has all ones in the bytes that the bits of i select.
constexpr auto selected_bytes = [] {
  std::array<std::uint64_t, 256> masks{};
  for (std::size_t bits = 0; bits < masks.size(); ++bits) {
    for (std::size_t at = 0; at < 8; ++at) masks[bits] |= (bits >> at & 1) * 0xFF << 8 * at;
  }
  return masks;
}();
static_assert(std::endian::native == std::endian::little);

/// The lowest bit of each byte of the mask that is not zero.
std::uint64_t changed_words(std::uint64_t mask) {
  mask |= mask >> 4;
  mask |= mask >> 2;
  return (mask | mask >> 1) & 0x0101010101010101;
}
constexpr std::uint64_t all_words = 0x0101010101010101;

Bytes encode_portable(const std::byte* page, std::span<const std::uint64_t> mask, Bytes room) {
  std::byte* out = room.data();
  const auto write = [&](const void* from, std::size_t bytes) {
    std::memcpy(out, from, bytes);
    out += bytes;
  };
  for (std::size_t line = 0; line < mask.size(); ++line, page += line_bytes) {
    if (mask[line] == 0) continue;
    const bool whole = mask[line] == whole_line;
    const auto number = static_cast<std::uint16_t>(line | (whole ? whole_flag : 0));
    write(&number, sizeof number);
    if (!whole) write(&mask[line], sizeof whole_line);
    std::uint64_t words = changed_words(mask[line]);
    if (words == all_words) {
      write(page, line_bytes);
      continue;
    }
    for (; words != 0; words &= words - 1) write(page + std::countr_zero(words), 8);
  }
  return {room.data(), out};
}

void apply_portable(ConstBytes diff, std::byte* page, bool exclusive) {
  while (!diff.empty()) apply(take_line(diff), page, exclusive);
}

#if defined(__x86_64__)

[[gnu::target("avx512bw,bmi2,popcnt")]] Bytes encode_avx512(const std::byte* page,
                                                            std::span<const std::uint64_t> mask,
                                                            Bytes room) {
  std::byte* out = room.data();
  for (std::size_t line = 0; line < mask.size(); ++line) {
    if (mask[line] == 0) continue;
    const bool whole = mask[line] == whole_line;
    const auto number = static_cast<std::uint16_t>(line | (whole ? whole_flag : 0));
    std::memcpy(out, &number, sizeof number);
    std::memcpy(out + sizeof number, &mask[line], sizeof whole_line);
    out += sizeof number + (whole ? 0 : sizeof whole_line);
    const auto words = static_cast<__mmask8>(_pext_u64(changed_words(mask[line]), all_words));
    // There is room for a whole line, and the next one overwrites what is not needed.
    _mm512_storeu_si512(
        out, _mm512_maskz_compress_epi64(words, _mm512_loadu_si512(page + line * line_bytes)));
    out += sizeof(std::uint64_t) * std::popcount(words);
  }
  return {room.data(), out};
}

// A masked store leaves the other bytes alone, so it does not matter who else is writing them.
[[gnu::target("avx512bw,bmi2,popcnt")]] void apply_avx512(ConstBytes diff, std::byte* page,
                                                          bool /*exclusive*/) {
  while (!diff.empty()) {
    const auto number = take<std::uint16_t>(diff);
    const std::uint64_t mask = (number & whole_flag) != 0 ? whole_line : take<std::uint64_t>(diff);
    const auto words = static_cast<__mmask8>(_pext_u64(changed_words(mask), all_words));
    const int count = std::popcount(words);
    invariant(diff.size() >= count * sizeof(std::uint64_t), "a diff holds the words of its masks");
    const __m512i packed = _mm512_maskz_loadu_epi64((1U << count) - 1, diff.data());
    _mm512_mask_storeu_epi8(page + (number & ~whole_flag) * line_bytes, mask,
                            _mm512_maskz_expand_epi64(words, packed));
    diff = diff.subspan(count * sizeof(std::uint64_t));
  }
}

#endif

// It is chosen as the library is loaded, since the fault handler must not run a static's guard.
const Codec fastest = codecs().front();

}  // namespace

std::vector<Codec> codecs() {
  std::vector<Codec> usable;
#if defined(__x86_64__)
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512bw")) usable.push_back({"avx512", encode_avx512, apply_avx512});
#endif
  usable.push_back({"portable", encode_portable, apply_portable});
  return usable;
}

Bytes encode(const std::byte* page, std::span<const std::uint64_t> mask, Bytes room) {
  invariant(room.size() >= most_bytes(mask.size() * line_bytes), "a diff has room");
  return fastest.encode(page, mask, room);
}

Line take_line(ConstBytes& diff) {
  const auto number = take<std::uint16_t>(diff);
  Line line;
  line.offset = (number & ~whole_flag) * line_bytes;
  line.mask = (number & whole_flag) != 0 ? whole_line : take<std::uint64_t>(diff);
  std::uint64_t words = changed_words(line.mask);
  if (words == all_words) {
    line.words = take<decltype(line.words)>(diff);
    return line;
  }
  line.words = {};
  for (; words != 0; words &= words - 1) {
    line.words[std::countr_zero(words) / 8] = take<std::uint64_t>(diff);
  }
  return line;
}

void apply(const Line& line, std::byte* page, bool exclusive) {
  auto* const target = reinterpret_cast<std::uint64_t*>(page + line.offset);
  if (line.mask == whole_line) {
    std::memcpy(target, line.words.data(), line_bytes);
    return;
  }
  for (std::size_t at = 0; at < line.words.size(); ++at) {
    const std::uint64_t selected = selected_bytes[line.mask >> 8 * at & 0xFF];
    const auto blend = [&](std::uint64_t old) { return old ^ ((old ^ line.words[at]) & selected); };
    if (exclusive) {
      target[at] = blend(target[at]);
    } else if (selected == whole_line) {
      std::atomic_ref(target[at]).store(line.words[at], std::memory_order_relaxed);
    } else if (selected != 0) {
      // Another thread may be writing the word's other bytes.
      const std::atomic_ref word(target[at]);
      std::uint64_t old = word.load(std::memory_order_relaxed);
      while (!word.compare_exchange_weak(old, blend(old), std::memory_order_relaxed)) {
      }
    }
  }
}

void apply(ConstBytes diff, std::byte* page, bool exclusive) {
  fastest.apply(diff, page, exclusive);
}

}  // namespace edgedsm::diff
