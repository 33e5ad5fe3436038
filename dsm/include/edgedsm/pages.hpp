// Pages, runs of pages, and tables over them.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>
#include <utility>

namespace edgedsm {

/// A coherence block: 4 KiB unless `--block` says otherwise. Numbers are equal on every node.
enum class Page : std::uint32_t {};
constexpr std::size_t index(Page page) { return static_cast<std::size_t>(page); }
constexpr Page page_at(std::size_t number) { return static_cast<Page>(number); }
constexpr Page operator+(Page page, std::int64_t pages) { return page_at(index(page) + pages); }
constexpr std::int64_t operator-(Page a, Page b) {
  return static_cast<std::int64_t>(index(a) - index(b));
}
// With these two, a page is its own iterator.
constexpr Page& operator++(Page& page) { return page = page + 1; }
constexpr Page operator*(Page page) { return page; }

struct PageRun {
  Page first;
  std::uint32_t count;

  constexpr Page begin() const { return first; }
  constexpr Page end() const { return first + count; }
};

constexpr PageRun run_between(Page first, Page end) {
  return {first, static_cast<std::uint32_t>(end - first)};
}
constexpr bool contains(PageRun run, Page page) { return page >= run.first && page < run.end(); }

/// Cuts a run into parts of at most so many pages.
void for_each_part(PageRun run, std::size_t most_pages, const auto& visit) {
  for (Page first = run.first, end = first; first != run.end(); first = end) {
    end = first + std::min(run.end() - first, static_cast<std::int64_t>(most_pages));
    visit(run_between(first, end));
  }
}

/// Joins pages that are added one after another into runs, and hands each to `emit`.
template <class Emit>
class RunJoiner {
 public:
  explicit RunJoiner(Emit emit) : emit_(std::move(emit)) {}
  ~RunJoiner() { finish(); }
  RunJoiner(const RunJoiner&) = delete;
  RunJoiner& operator=(const RunJoiner&) = delete;

  void add(Page page) {
    if (page != run_.end()) {
      finish();
      run_.first = page;
    }
    ++run_.count;
  }
  void finish() {
    if (run_.count != 0) emit_(run_);
    run_.count = 0;
  }

 private:
  Emit emit_;
  PageRun run_{};
};

/// Zeroed address space that takes memory only where it is written.
class Reservation {
 public:
  explicit Reservation(std::size_t bytes);
  ~Reservation();
  Reservation(const Reservation&) = delete;
  Reservation& operator=(const Reservation&) = delete;

  std::span<std::byte> bytes() const { return bytes_; }
  /// For one that fills up from its start. Beyond its first few MiB it then gets huge pages, which
  /// cost far less for each byte.
  void expect_dense_use();
  /// Zeroes it all, and gives its memory back.
  void clear();
  /// Gives back the memory of the whole pages in `part`, which must be all zeros.
  void trim(std::span<std::byte> part) const;

 private:
  std::span<std::byte> bytes_;
};

/// An array whose entries start as zero bytes and cost nothing until they are written.
template <class T, class Index = std::size_t>
class LazyArray : public Reservation {
  static_assert(std::is_trivially_destructible_v<T>);

 public:
  explicit LazyArray(std::size_t count) : Reservation(count * sizeof(T)) {}
  T* data() const { return reinterpret_cast<T*>(bytes().data()); }
  std::size_t size() const { return bytes().size() / sizeof(T); }
  T& operator[](Index at) const { return data()[static_cast<std::size_t>(at)]; }
};

template <class T>
using PageTable = LazyArray<T, Page>;

}  // namespace edgedsm
