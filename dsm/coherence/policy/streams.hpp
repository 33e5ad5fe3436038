// Read-ahead for a pattern that is new: finds faults at a constant stride, and opens the pages that
// they will reach next.
#pragma once

#include <vector>

#include "coherence/policy/borrowing.hpp"
#include "coherence/policy/stream_habits.hpp"

namespace edgedsm::policy {

/// A stream is a series of *rows* at a constant stride. A row is one page if the program goes
/// through memory in order. Otherwise it is a piece of any width, such as a part of a grid's plane
/// or of a matrix's row, and a fault just beside the rows makes them wider.
class Streams {
 public:
  Streams(const PageView& pages, const Tuning& tuning, const History& history,
          Borrowing& borrowing);

  /// It grows slowly, since the pages past the end of a worker's part are another's.
  std::uint32_t claim(Page page, Access wanted) const;
  /// Adds the stream's next pages, and notes where it will fault next.
  void on_fault(Page page, Access wanted, Plan& plan);
  void on_barrier();

 private:
  /// In bytes from the start of shared memory.
  using Offset = std::int64_t;

  struct Stream {
    /// Of the first row.
    Offset origin;
    Offset stride;
    /// The one that faulted in the first row.
    std::uintptr_t instruction;
    /// Zero in a free entry.
    std::uint32_t width;
    /// The width has last grown to a multiple of this.
    std::uint32_t growth;
    /// The row at which its next fault is expected, and the first that has not been asked for.
    std::uint32_t next;
    std::uint32_t end;
    /// So many rows were asked for at once, since the streams before it were that long.
    std::uint32_t foreseen;
    /// `History::age` and `faults_` at its last fault, and `faults_` at its first.
    std::uint32_t age;
    std::uint32_t fault_number;
    std::uint32_t name;
    Access wanted;
    /// Its pages are written, though it may read them first.
    bool writes;
    /// It has had a miss, and not only writes to pages that were here.
    bool fetches;
    bool changes_home;
    /// It fills its pages from edge to edge.
    bool is_dense;
    bool is_one_of_many;
    /// It has been begun by habit, at its first row.
    bool is_assumed;

    Offset start_of(std::int64_t row) const { return origin + row * stride; }
    StreamHabits::Shape shape() const { return {stride, width, writes, is_dense}; }
  };

  /// A fault that continued no stream.
  struct Stray {
    Offset offset;
    std::uintptr_t instruction;
    /// Of the stream that began there, and how many pages that is known to have used.
    std::uint32_t name;
    std::uint32_t pages;
    Access wanted;
    bool writes;
    bool is_dense;
  };

  /// Each worker has its own, since other workers' faults would come between its faults.
  struct Worker {
    std::array<Stray, 8> strays;
    std::size_t stray_count;
    std::array<Stream, 8> strided;
    StreamHabits habits;
    /// The last fault, if it was a read, and its stream.
    Page last_read;
    Stream* last_stream;
  };

  /// Fetches from one home that wait until there are enough for a request.
  struct Postponed {
    std::array<Plan::Step, 128> steps;
    std::size_t count;
  };

  Worker& own() const { return workers_[pages_.worker() + 1]; }
  Offset page_bytes() const { return static_cast<Offset>(pages_.page_bytes()); }
  /// Empty if that is outside shared memory.
  std::optional<Page> page_of(Offset offset) const;
  bool is_strided(const Stream& stream) const { return std::abs(stream.stride) != page_bytes(); }
  StreamHabits::Key key_of(const Stream& stream) const {
    return {stream.instruction, stream.wanted, is_strided(stream)};
  }
  bool is_alive(const Stream& stream, Access wanted) const;
  bool is_before_barrier(std::uint32_t fault) const {
    return faults_ - fault >= faults_ - barrier_fault_;
  }
  Stream& slot(Page next, Access wanted) const;
  /// The stream of whole pages that expects this fault, or null.
  Stream* expecting(Page page, Access wanted) const;
  /// False if the fault is in or beside the rows of no strided stream.
  bool continue_strided(Offset offset, Access wanted, Plan& plan);
  /// A new stream that the stray is the latest row of.
  Stream begin_at(Offset offset, Access wanted);
  /// The stream that the instruction usually begins, if it has such a habit.
  std::optional<Stream> assume_at(Offset offset, StreamHabits::Key key);
  std::uint32_t window_of(const Stream& stream) const;
  /// Counts the stream's fault, and returns whether it is one of many streams that take turns.
  bool count_among_others(const Stream& stream, bool is_confirmed_now);
  /// The program has come to the stream's next row.
  void advance(Stream stream, Stream* place, Plan& plan);
  /// Returns whether it has left the row's first page closed, which it tries if `marks`.
  bool add_row(const Stream& stream, std::uint32_t row, bool marks, bool may_wait, Plan& plan);
  bool has_room_for_row(const Stream& stream, const Plan& plan) const;
  /// Visits the streams of misses that other workers have at the same stride.
  void for_each_beside(const Stream& stream, const auto& visit) const;
  bool has_company(const Stream& stream) const;
  /// Adds the nearest row of each of those.
  void add_rows_beside(const Stream& stream, std::uint32_t row, Plan& plan);
  PageRun widened(PageRun row, const Stream& stream) const;
  void postpone(Plan::Step step, Plan& plan);
  void send_postponed(NodeId home, Plan& plan);
  Intent intent_at(const Stream& stream, std::uint32_t row, Page page);
  bool lacks(Page page, Access wanted) const { return pages_.access(page) < wanted; }

  const PageView& pages_;
  const Tuning& tuning_;
  const History& history_;
  Borrowing& borrowing_;
  /// The streams of whole pages, by their expected page, so that thousands can interleave.
  LazyArray<Stream> streams_;
  LazyArray<Worker> workers_{max_workers + 1};
  /// The workers that have had strided streams, by their places on this node.
  std::vector<const Worker*> striding_{tuning_.threads_per_node};
  std::vector<Postponed> postponed_{pages_.nodes()};
  /// How many streams of misses have begun lately, and how many have gone on as one of many.
  std::size_t begun_ = 0;
  std::size_t continued_ = 0;
  /// How many write misses have begun a stream since the last barrier, in the `History::age` given.
  std::size_t scattered_writes_ = 0;
  std::uint32_t scattered_in_ = 0;
  /// How many faults there have been, and had been at the last barrier.
  std::uint32_t faults_ = 0;
  std::uint32_t barrier_fault_ = 0;
};

}  // namespace edgedsm::policy
