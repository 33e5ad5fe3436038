// A set of unused pages, kept as the longest runs that they make.
#pragma once

#include <map>
#include <memory_resource>
#include <optional>
#include <set>

#include "edgedsm/pages.hpp"

namespace edgedsm {

class Holes {
 public:
  explicit Holes(std::pmr::memory_resource* books) : by_address_(books), by_size_(books) {}

  std::size_t pages() const { return pages_; }
  void add(PageRun run);
  /// Takes `count` pages from the smallest hole that is sure to have them at a multiple of
  /// `alignment` pages from `origin`.
  std::optional<PageRun> take(std::uint32_t count, std::size_t alignment, Page origin);
  /// Takes the lowest hole, or its first `most` pages. There must be one.
  PageRun take_lowest(std::size_t most);

 private:
  void insert(PageRun hole);
  void erase(PageRun hole);

  std::pmr::map<Page, std::uint32_t> by_address_;
  std::pmr::set<std::pair<std::size_t, Page>> by_size_;
  std::size_t pages_ = 0;
};

}  // namespace edgedsm
