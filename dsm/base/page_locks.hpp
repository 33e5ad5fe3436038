// A lock for each page, so that threads work on different pages side by side.
#pragma once

#include <atomic>

#include "edgedsm/pages.hpp"
#include "edgedsm/waiter.hpp"

namespace edgedsm {

/// The locks of 64 neighbouring pages are the bits of one word, so a run takes few instructions.
///
/// They are held as mutexes are: a holder never waits for the network. A thread takes all that it
/// needs in one call, with the pages in ascending order, and so no two threads wait for each other.
class PageLocks {
 public:
  PageLocks(Waiter& waiter, std::size_t pages) : waiter_(waiter), words_(pages / word_pages + 1) {}

  /// `pages` is a `PageRun`, or any other range of pages.
  void lock(const auto& pages) {
    for_each_word(pages, [this](Word& word, std::uint64_t wanted) {
      for (std::uint64_t seen = 0; !word.compare_exchange_weak(seen, seen | wanted);) {
        if ((seen & wanted) != 0)
          waiter_.stall_until([&] { return ((seen = word) & wanted) == 0; });
      }
    });
  }
  void unlock(const auto& pages) {
    for_each_word(pages, [](Word& word, std::uint64_t held) { word &= ~held; });
    waiter_.end_stalls();
  }
  /// Whether any thread holds the page's lock.
  bool is_locked(Page page) const {
    return (words_[index(page) / word_pages].load(std::memory_order_acquire) & bit_of(page)) != 0;
  }

 private:
  using Word = std::atomic<std::uint64_t>;
  static constexpr std::size_t word_pages = 64;

  static std::uint64_t bit_of(Page page) { return std::uint64_t{1} << index(page) % word_pages; }
  void for_each_word(const auto& pages, const auto& visit) {
    std::size_t number = 0;
    std::uint64_t bits = 0;
    for (const Page page : pages) {
      if (index(page) / word_pages != number && bits != 0)
        visit(words_[number], std::exchange(bits, 0));
      number = index(page) / word_pages;
      bits |= bit_of(page);
    }
    if (bits != 0) visit(words_[number], bits);
  }

  Waiter& waiter_;
  LazyArray<Word> words_;
};

}  // namespace edgedsm
