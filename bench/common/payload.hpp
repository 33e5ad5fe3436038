// What a benchmark sends, where it lands, and the check of every byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace bench {

/// Private memory that starts on a page.
class Pages {
 public:
  explicit Pages(std::size_t bytes);
  ~Pages();
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }

 private:
  std::span<std::byte> bytes_;
};

/// Fills `pattern` with the same random bytes on every node.
void fill_pattern(std::span<std::byte> pattern);

/// Where the operations of one size take and leave their bytes. Each takes a different window of
/// a constant pattern, so the sender prepares nothing, and a slot that was not rewritten is wrong.
/// They land in a ring of slots, which is handed over and checked in batches.
class Layout {
 public:
  /// `shift` moves every source and target that many bytes off its alignment.
  Layout(std::size_t bytes, std::size_t shift);

  std::size_t bytes() const { return bytes_; }
  std::uint64_t batch_operations() const { return batch_operations_; }
  /// A multiple of four batches.
  std::uint64_t ring_operations() const { return ring_operations_; }
  /// Whole pages.
  std::size_t ring_bytes() const;
  std::size_t pattern_bytes() const { return shift_ + windows * alignment_ + bytes_; }

  std::size_t source(std::size_t sender, std::uint64_t operation) const {
    return shift_ + (operation + sender) % windows * alignment_;
  }
  std::size_t target(std::uint64_t operation) const {
    return shift_ + (operation & (ring_operations_ - 1)) * slot_bytes_;
  }

  /// Throws, naming the first wrong byte of the operations from `first` up to `end`.
  void check(std::span<const std::byte> pattern, std::span<const std::byte> ring,
             std::size_t sender, std::uint64_t first, std::uint64_t end) const;

 private:
  /// Odd, while a ring's length is a power of two: a slot never gets one window twice in a row.
  static constexpr std::size_t windows = 61;

  std::size_t bytes_;
  std::size_t shift_;
  std::size_t alignment_;
  std::size_t slot_bytes_;
  std::uint64_t batch_operations_;
  std::uint64_t ring_operations_;
};

/// The room that the largest of several layouts needs.
struct Room {
  Room(std::span<const std::size_t> sizes, std::size_t shift);
  std::size_t pattern_bytes = 0;
  std::size_t ring_bytes = 0;
};

}  // namespace bench
