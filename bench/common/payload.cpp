#include "common/payload.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <random>
#include <stdexcept>

namespace bench {
namespace {

constexpr std::size_t page_bytes = 4096;
constexpr std::size_t batch_bytes = std::size_t{256} << 10;
constexpr std::size_t most_batch_operations = 1024;
/// Enough to keep 40 Gbit/s busy while a node is away for most of a millisecond.
constexpr std::size_t wanted_ring_bytes = std::size_t{4} << 20;

std::size_t round_up(std::size_t bytes, std::size_t unit) {
  return (bytes + unit - 1) / unit * unit;
}

}  // namespace

Pages::Pages(std::size_t bytes) {
  void* start = ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) {
    throw std::runtime_error(fmt::format("there is no memory for a buffer of {} bytes", bytes));
  }
  bytes_ = {static_cast<std::byte*>(start), bytes};
}

Pages::~Pages() { ::munmap(bytes_.data(), bytes_.size()); }

void fill_pattern(std::span<std::byte> pattern) {
  std::mt19937_64 random;
  for (std::size_t at = 0; at < pattern.size(); at += sizeof(std::uint64_t)) {
    const std::uint64_t word = random();
    std::memcpy(&pattern[at], &word, std::min(sizeof word, pattern.size() - at));
  }
}

Layout::Layout(std::size_t bytes, std::size_t shift)
    : bytes_(bytes),
      shift_(shift),
      alignment_(bytes >= page_bytes ? page_bytes : sizeof(std::uint64_t)),
      slot_bytes_(round_up(bytes, alignment_)),
      batch_operations_(std::bit_floor(
          std::clamp<std::size_t>(batch_bytes / slot_bytes_, 1, most_batch_operations))),
      ring_operations_(batch_operations_ *
                       std::bit_floor(std::clamp<std::size_t>(
                           wanted_ring_bytes / (batch_operations_ * slot_bytes_), 4, 16))) {}

std::size_t Layout::ring_bytes() const {
  return round_up(shift_ + ring_operations_ * slot_bytes_, page_bytes);
}

void Layout::check(std::span<const std::byte> pattern, std::span<const std::byte> ring,
                   std::size_t sender, std::uint64_t first, std::uint64_t end) const {
  for (std::uint64_t operation = first; operation < end; ++operation) {
    const std::byte* sent = &pattern[source(sender, operation)];
    const std::byte* arrived = &ring[target(operation)];
    if (std::memcmp(sent, arrived, bytes_) == 0) continue;
    throw std::runtime_error(fmt::format("byte {} of {} is wrong in operation {} from node {}",
                                         std::mismatch(sent, sent + bytes_, arrived).first - sent,
                                         bytes_, operation, sender));
  }
}

Room::Room(std::span<const std::size_t> sizes, std::size_t shift) {
  for (const std::size_t bytes : sizes) {
    const Layout layout(bytes, shift);
    pattern_bytes = std::max(pattern_bytes, layout.pattern_bytes());
    ring_bytes = std::max(ring_bytes, layout.ring_bytes());
  }
}

}  // namespace bench
