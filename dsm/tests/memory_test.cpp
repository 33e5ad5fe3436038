// The parts of dsm/memory that need no job: diff kernels and the heap's books.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <map>
#include <random>
#include <stdexcept>

#include "coherence/diffs/compare.hpp"
#include "edgedsm/edgedsm.h"
#include "heap/pool.hpp"

namespace edgedsm {

void fail(std::string_view cause) { throw std::runtime_error(std::string(cause)); }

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

class PoolTest : public testing::Test {
 protected:
  static constexpr std::size_t range_bytes = 1 << 20;
  std::vector<std::byte> books_ = std::vector<std::byte>(1 << 18);
  std::vector<std::byte> range_ = std::vector<std::byte>(range_bytes);
  Pool& pool_ = Pool::at(books_, range_);
};

TEST_F(PoolTest, BlocksNeverOverlapAndFreeSpaceJoinsUp) {
  constexpr unsigned seed = 1;
  SCOPED_TRACE(seed);
  std::mt19937 random(seed);
  std::map<std::uintptr_t, std::size_t> live;
  for (int step = 0; step < 20000; ++step) {
    if (live.size() > random() % 200) {
      const auto victim = std::next(live.begin(), static_cast<long>(random() % live.size()));
      ASSERT_EQ(pool_.free(victim->first), victim->second);
      ASSERT_EQ(pool_.free(victim->first), 0U) << "a double free";
      live.erase(victim);
      continue;
    }
    const std::size_t bytes = 16 * (1 + random() % 100);
    const std::uintptr_t address = pool_.allocate(bytes, EDSM_FIRST_TOUCH, "");
    ASSERT_NE(address, 0U);
    const auto [block, fresh] = live.emplace(address, bytes);
    ASSERT_TRUE(fresh);
    ASSERT_TRUE(std::next(block) == live.end() || address + bytes <= std::next(block)->first);
    ASSERT_TRUE(block == live.begin() ||
                std::prev(block)->first + std::prev(block)->second <= address);
  }
  for (const auto& [address, bytes] : live) pool_.free(address);
  EXPECT_EQ(pool_.bytes_in_use(), 0U);
  EXPECT_NE(pool_.allocate(range_bytes, EDSM_FIRST_TOUCH, ""), 0U);
  EXPECT_EQ(pool_.allocate(16, EDSM_FIRST_TOUCH, ""), 0U);
}

TEST_F(PoolTest, ABlockIsReusedOnlyWhereItsHomesStillFit) {
  const std::uintptr_t on_node_1 = pool_.allocate(8192, 1, "");
  const std::uintptr_t cyclic = pool_.allocate(8192, EDSM_CYCLIC, "");
  pool_.free(on_node_1);
  pool_.free(cyclic);
  EXPECT_GT(pool_.allocate(8192, 2, ""), cyclic);
  EXPECT_GT(pool_.allocate(4096, EDSM_CYCLIC, ""), cyclic);
  EXPECT_EQ(pool_.allocate(8192, EDSM_CYCLIC, ""), cyclic);
  EXPECT_EQ(pool_.allocate(4096, 1, ""), on_node_1);
}

}  // namespace
}  // namespace edgedsm
