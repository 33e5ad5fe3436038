// Each thread's record of what it did and who woke it, from which the critical path is traced.
#pragma once

#include "multiedge/virtual_time.hpp"
#include "virtual/board.hpp"

namespace multiedge::virtual_time {

struct Entry {
  enum class Kind : std::uint8_t {
    /// From `at` on the thread does the `Work` in `detail`, on the object in `value`.
    work,
    /// A wait ended at `at`, through what `thread` did at the time in `value`.
    woken,
    /// `value` nanoseconds before `at` went to a service thread.
    preempted,
    /// The `Edge` in `detail`, at the time in `value`.
    edge,
    nothing,
  };

  Time at;
  std::uint64_t value = 0;
  /// For `woken`, the nanoseconds on the wire.
  std::uint32_t detail = 0;
  std::uint32_t thread : 24;
  Kind kind : 8;
};

/// A run of one thread's entries, in the order of time.
struct Chunk {
  std::uint32_t thread;
  std::uint32_t count;
  std::array<Entry, 682> entries;
};

/// For one thread to write.
class Journal {
 public:
  static constexpr std::size_t max_bytes = std::size_t{2} << 30;
  static constexpr std::size_t max_chunks = max_bytes / sizeof(Chunk);

  explicit Journal(const Board& board) : board_(board), thread_(++board.books().journal_threads) {}

  std::uint32_t thread() const { return thread_; }
  /// Whether the next `add` takes fresh memory, which is slow.
  bool is_at_end() const {
    return !full_ && (chunk_ == nullptr || chunk_->count == chunk_->entries.size());
  }
  /// Once the journal is full, entries are dropped and the run has no critical path.
  Entry& add(const Entry& entry) {
    if (is_at_end()) take_chunk();
    return (full_ ? dropped_ : chunk_->entries[chunk_->count++]) = entry;
  }

 private:
  void take_chunk() {
    const std::size_t number = board_.books().journal_chunks++;
    full_ = number >= max_chunks;
    if (full_) return;
    chunk_ = reinterpret_cast<Chunk*>(board_.journal_memory()) + number;
    *chunk_ = {.thread = thread_};
  }

  const Board& board_;
  const std::uint32_t thread_;
  Chunk* chunk_ = nullptr;
  bool full_ = false;
  Entry dropped_{};
};

}  // namespace multiedge::virtual_time
