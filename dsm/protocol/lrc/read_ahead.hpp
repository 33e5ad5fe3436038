// Guesses which pages a fault is the first of.
#pragma once

#include <array>
#include <span>

#include "protocol/lrc/page_state.hpp"

namespace edgedsm::lrc {

/// Faults of one kind at a constant stride.
struct Stream {
  /// Where its next fault is expected.
  Page next;
  std::int32_t stride;
  /// How many pages it has covered.
  std::uint32_t length;
  std::uint32_t age;
  std::uint32_t fault_number;
  Access wanted;
};

/// The pages that one fault deals with, in ascending order, the faulting one among them.
class Plan {
 public:
  static constexpr std::size_t history_reach = 64;
  static constexpr std::size_t most_hot_pages = 32;
  static constexpr std::size_t capacity = max_read_ahead + 2 * history_reach + most_hot_pages;

  void add(Page page) { pages_[count_++] = page; }
  std::span<const Page> pages() const { return std::span(pages_).first(count_); }
  void sort();

 private:
  std::array<Page, capacity> pages_;
  std::size_t count_ = 0;
};

/// Every call needs the mutex.
class ReadAhead {
 public:
  explicit ReadAhead(Node& node);

  /// The stream that this fault continues, or a new one.
  Stream observe(Page page, Access wanted);
  /// How many pages to ask a home for, when the fault is a first touch. It grows slowly, since the
  /// pages past the end of a worker's part are another's.
  std::uint32_t claim(const Stream& stream) const;
  /// The stream's next pages, and the neighbours that were used with this page before.
  void plan(const Stream& stream, Plan& plan);
  /// Once the fault is dealt with, notes where the stream will fault next.
  void follow(Stream stream);
  /// Whether the page is invalid, and a lock has only just made it so.
  bool is_hot_miss(Page page) const;
  void note_invalidation(Page page, bool at_barrier);
  /// After each acquire that invalidated something. It ends the streams that have lain still.
  void grow_older() { ++age_; }
  void note_barrier() { barrier_age_ = age_; }

 private:
  Stream& slot(Page next, Access wanted) {
    return streams_[(index(next) * 2 + (wanted == Access::write ? 1 : 0)) * 0x9e3779b97f4a7c15 >>
                    51];
  }
  bool inside(std::int64_t page) const {
    return page >= 0 && static_cast<std::size_t>(page) < node_.memory.pages();
  }
  std::int32_t find_stride(Page page) const;
  bool is_expected(const PageState& page) const;
  void add_history(const Stream& stream, Plan& plan);
  void add_hot_pages(Page missed, Plan& plan);

  Node& node_;
  std::uint32_t window_limit_;
  /// By expected page, so that thousands can interleave, as a radix sort's buckets do.
  LazyArray<Stream> streams_{std::size_t{1} << 13};
  /// The latest faults that continued no stream.
  std::array<Page, 8> strays_{};
  std::size_t stray_count_ = 0;
  /// Hot pages that are invalid, and wait for the next miss at their home.
  std::array<Page, Plan::most_hot_pages> hot_{};
  std::size_t hot_count_ = 0;
  std::uint32_t age_ = 1;
  std::uint32_t barrier_age_ = 0;
  std::uint32_t faults_ = 0;
};

}  // namespace edgedsm::lrc
