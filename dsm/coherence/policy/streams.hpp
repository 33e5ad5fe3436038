// Read-ahead: finds faults at a constant stride, and opens the pages that they will reach next.
#pragma once

#include "coherence/policy/borrowing.hpp"

namespace edgedsm::policy {

class Streams {
 public:
  Streams(const PageView& pages, const Tuning& tuning, const History& history, const Borrowing& borrowing);

  /// It grows slowly, since the pages past the end of a worker's part are another's.
  std::uint32_t claim(Page page, Access wanted) const;
  /// Adds the stream's next pages, and notes where it will fault next.
  void on_fault(Page page, Access wanted, Plan& plan);

 private:
  /// Faults of one kind at a constant stride.
  struct Stream {
    /// Where its next fault is expected.
    Page next;
    std::int32_t stride;
    /// How many pages the program has passed.
    std::uint32_t length;
    /// How many pages from `next` on have been asked for already.
    std::uint32_t ahead;
    /// `History::age` and `faults_` at its last fault.
    std::uint32_t age;
    std::uint32_t fault_number;
    Access wanted;
  };

  /// The latest faults that continued no stream.
  struct Strays {
    std::array<Page, 8> pages;
    std::size_t count;
  };

  Strays& own_strays() const { return strays_[pages_.worker() + 1]; }
  Stream& slot(Page next, Access wanted) const {
    const std::uint64_t key = index(next) * 2 + (wanted == Access::write ? 1 : 0);
    return streams_[key * 0x9e3779b97f4a7c15 >> 40 & (streams_.size() - 1)];
  }
  /// The page so many strides from the stream's next, unless that is outside shared memory.
  std::optional<Page> step_of(const Stream& stream, std::uint32_t steps) const;
  /// The stream that a fault continues, or a new one.
  Stream stream_of(Page page, Access wanted) const;
  std::int32_t find_stride(Page page) const;
  std::uint32_t window_of(const Stream& stream) const;
  /// The home's write-protected pages around `page`, if they end within a stride.
  PageRun shared_run_at(Page page, std::int32_t stride) const;
  Intent intent_at(const Stream& stream, std::uint32_t steps, Page page) const;
  void advance(Stream stream, std::uint32_t steps, std::uint32_t ahead);

  const PageView& pages_;
  const Tuning& tuning_;
  const History& history_;
  const Borrowing& borrowing_;
  /// By expected page, so that thousands can interleave.
  LazyArray<Stream> streams_;
  /// Each worker has its own, since other workers' faults would come between them.
  LazyArray<Strays> strays_{max_workers + 1};
  std::uint32_t faults_ = 0;
};

}  // namespace edgedsm::policy
