// The parts of dsm/memory that need no job: diff kernels and the heap's books.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <stdexcept>

#include "base/failure.hpp"
#include "coherence/diffs/encoding.hpp"
#include "heap/ledger.hpp"
#include "heap/size_class.hpp"

namespace edgedsm {

void fail(std::string_view cause) { throw std::runtime_error(std::string(cause)); }
void vfail(fmt::string_view format, fmt::format_args arguments) {
  fail(fmt::vformat(format, arguments));
}
void fail_errno(std::string_view what) { fail(what); }

namespace {

TEST(Compare, EveryKernelFindsExactlyTheChangedBytes) {
  for (const Comparer& comparer : comparers()) {
    for (unsigned seed = 0; seed < 300; ++seed) {
      SCOPED_TRACE(std::string(comparer.name) + " seed " + std::to_string(seed));
      std::mt19937 random(seed);
      alignas(64) std::array<std::byte, 4096> page{};
      std::ranges::generate(page, [&] { return static_cast<std::byte>(random()); });
      alignas(64) auto twin = page;
      for (unsigned changes = seed * seed % 5000; changes != 0; --changes) {
        page[random() % page.size()] ^= static_cast<std::byte>(1 << random() % 8);
      }
      std::array<std::uint64_t, 64> expected{};
      for (std::size_t at = 0; at < page.size(); ++at) {
        if (page[at] != twin[at]) expected[at / 64] |= std::uint64_t{1} << at % 64;
      }
      const bool differs = page != twin;

      std::array<std::uint64_t, 64> mask{};
      mask.fill(0x5555);
      ASSERT_EQ(comparer.compare(page.data(), twin.data(), mask), differs);
      ASSERT_EQ(mask, expected);
      ASSERT_EQ(twin, page);
    }
  }
}

TEST(Diff, EveryCodecMakesTheSameBytesAndStoresOnlyTheSelectedOnes) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    std::mt19937_64 random(seed);
    alignas(64) std::array<std::byte, 4096> page{};
    std::ranges::generate(page, [&] { return static_cast<std::byte>(random() | 1); });
    std::array<std::uint64_t, 64> mask{};
    std::ranges::generate(mask, [&] {
      const std::array<std::uint64_t, 5> kinds{0, diff::whole_line, random(),
                                               random() >> random() % 64,
                                               std::uint64_t{1} << random() % 64};
      return kinds[seed % 7 < kinds.size() ? seed % 7 : random() % kinds.size()];
    });
    std::array<std::byte, 4096> expected{};
    for (std::size_t at = 0; at < page.size(); ++at) {
      if ((mask[at / 64] >> at % 64 & 1) != 0) expected[at] = page[at];
    }
    std::vector<std::byte> portable(diff::most_bytes(page.size()));
    portable.resize(diff::codecs().back().encode(page.data(), mask, portable).size());

    for (const diff::Codec& codec : diff::codecs()) {
      SCOPED_TRACE(std::string(codec.name) + " seed " + std::to_string(seed));
      std::vector<std::byte> room(diff::most_bytes(page.size()));
      ASSERT_TRUE(std::ranges::equal(codec.encode(page.data(), mask, room), portable));
      alignas(64) std::array<std::byte, 4096> target{};
      codec.apply(portable, target.data(), seed % 2 == 0);
      ASSERT_EQ(target, expected);
    }
  }
}

TEST(SizeClass, IsTheFirstThatHoldsTheBytesAndWastesAnEighthAtMost) {
  for (std::size_t bytes = 1; bytes <= 4096; ++bytes) {
    const std::size_t size_class = size_class_of(bytes);
    ASSERT_GE(bytes_of_class(size_class), bytes);
    ASSERT_EQ(bytes_of_class(size_class) % 16, 0U);
    ASSERT_LE(bytes_of_class(size_class) - bytes, std::max<std::size_t>(15, bytes / 8));
    ASSERT_TRUE(size_class == 0 || bytes_of_class(size_class - 1) < bytes);
  }
}

class LedgerTest : public testing::Test {
 protected:
  static constexpr std::uint32_t limit = 4096;
  static constexpr PageRun range{Page{3}, 2 * limit};

  std::optional<PageRun> allocate(std::uint32_t pages, std::size_t alignment = 1) {
    return ledger_.allocate({{{Page{}, pages}}}, alignment);
  }
  void renew_all() {
    for (FreedRuns freed; (freed = ledger_.begin_renewal()).count != 0;) ledger_.end_renewal(freed);
  }

  Ledger ledger_{
      range,
      {.heap_bytes = std::size_t{limit} * 4096, .renewal_pages = 100, .most_renewal_pages = 50},
      4096};
};

TEST_F(LedgerTest, BlocksNeverOverlapAndFreeSpaceJoinsUp) {
  constexpr unsigned seed = 1;
  SCOPED_TRACE(seed);
  std::mt19937 random(seed);
  std::map<Page, std::uint32_t> live;
  for (int step = 0; step < 20000; ++step) {
    if (live.size() > random() % 200) {
      const auto victim = std::next(live.begin(), static_cast<long>(random() % live.size()));
      ledger_.free({victim->first, victim->second});
      ASSERT_EQ(ledger_.find(victim->first), nullptr);
      live.erase(victim);
      if (ledger_.is_renewal_due()) renew_all();
      continue;
    }
    const std::size_t alignment = std::size_t{1} << random() % 4;
    const PageRun run = allocate(1 + random() % 20, alignment).value();
    ASSERT_EQ((run.first - range.first) % alignment, 0U);
    const auto [block, fresh] = live.emplace(run.first, run.count);
    ASSERT_TRUE(fresh);
    ASSERT_TRUE(std::next(block) == live.end() || run.end() <= std::next(block)->first);
    ASSERT_TRUE(block == live.begin() ||
                std::prev(block)->first + std::prev(block)->second <= run.first);
  }
  for (const auto& [first, count] : live) ledger_.free({first, count});
  renew_all();
  EXPECT_EQ(allocate(limit).value().first, range.first);
  EXPECT_FALSE(allocate(1));
  EXPECT_FALSE(ledger_.renewal_may_help(1));
}

TEST_F(LedgerTest, ItsRoomHoldsTheBooksOfSinglePages) {
  for (std::uint32_t page = 0; page < range.count; ++page) {
    const PageRun run = allocate(1).value();
    if (page % 2 == 0) ledger_.free(run);
  }
  renew_all();
  EXPECT_EQ(ledger_.pages_in_use(), limit);
}

TEST_F(LedgerTest, FreedPagesAreNotUsedUntilTheyAreRenewed) {
  ledger_.free(allocate(limit).value());
  ledger_.free(allocate(limit).value());
  EXPECT_FALSE(allocate(1));
  EXPECT_TRUE(ledger_.renewal_may_help(1));
  renew_all();
  EXPECT_TRUE(allocate(1));
}

}  // namespace
}  // namespace edgedsm
