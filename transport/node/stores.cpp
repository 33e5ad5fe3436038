#include "node/stores.hpp"

#include <array>
#include <atomic>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace multiedge {
namespace {

using wire::mask_block_bytes;

#ifdef __x86_64__
[[gnu::target("avx512f,avx512bw")]] void store_masked_avx512(std::byte* target,
                                                             ConstBytes payload) {
  const std::byte* from = payload.data();
  for (const std::byte* end = from + payload.size(); from < end; target += mask_block_bytes) {
    const auto mask = wire::load<std::uint64_t>(from);
    from += sizeof mask;
    if (mask == 0) continue;
    _mm512_mask_storeu_epi8(target, mask, _mm512_loadu_si512(from));
    from += mask_block_bytes;
  }
}
#endif

/// Entry i has all ones in the bytes that the bits of i select.
constexpr auto byte_masks = [] {
  std::array<std::uint64_t, 256> masks{};
  for (std::size_t bits = 0; bits < masks.size(); ++bits) {
    std::array<std::uint8_t, 8> bytes{};
    for (std::size_t at = 0; at < bytes.size(); ++at) bytes[at] = (bits >> at & 1) != 0 ? 0xFF : 0;
    masks[bits] = std::bit_cast<std::uint64_t>(bytes);
  }
  return masks;
}();

/// Atomic, since another thread may be writing the word's other bytes.
void blend(std::uint64_t& target, std::uint64_t value, unsigned bits) {
  const std::atomic_ref word(target);
  std::uint64_t old = word.load(std::memory_order_relaxed);
  while (!word.compare_exchange_weak(old, old ^ ((old ^ value) & byte_masks[bits]),
                                     std::memory_order_relaxed)) {
  }
}

void store_block(std::byte* target, const std::byte* from, std::uint64_t mask) {
  for (std::size_t word = 0; mask != 0; word += 8, mask >>= 8) {
    unsigned bits = mask & 0xFF;
    if (bits == 0xFF) {
      std::memcpy(target + word, from + word, 8);
      continue;
    }
    if (bits == 0) continue;
    // The region may end with the last byte that is selected.
    if (reinterpret_cast<std::uintptr_t>(target) % 8 == 0 && mask >= 0x80) {
      blend(*reinterpret_cast<std::uint64_t*>(target + word),
            wire::load<std::uint64_t>(from + word), bits);
      continue;
    }
    for (; bits != 0; bits &= bits - 1) {
      const std::size_t byte = word + std::countr_zero(bits);
      target[byte] = from[byte];
    }
  }
}

}  // namespace

void store_scatter(std::byte* target, ConstBytes payload) {
  while (!payload.empty()) {
    const auto piece = wire::load<Piece>(payload.data());
    store(target + piece.offset, payload.subspan(sizeof piece, piece.bytes));
    payload = payload.subspan(sizeof piece + piece.bytes);
  }
}

void store_masked_portable(std::byte* target, ConstBytes payload) {
  const std::byte* from = payload.data();
  for (const std::byte* end = from + payload.size(); from < end; target += mask_block_bytes) {
    const auto mask = wire::load<std::uint64_t>(from);
    from += sizeof mask;
    if (mask == 0) continue;
    store_block(target, from, mask);
    from += mask_block_bytes;
  }
}

void store_masked(std::byte* target, ConstBytes payload) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw")) return store_masked_avx512(target, payload);
#endif
  store_masked_portable(target, payload);
}

}  // namespace multiedge
