#include <gtest/gtest.h>

#include <algorithm>
#include <stdexcept>

#include "common/payload.hpp"
#include "common/timing.hpp"

namespace bench {
namespace {

class Delivery : public testing::TestWithParam<std::size_t> {
 protected:
  Delivery() {
    fill_pattern(pattern.bytes());
    for (std::uint64_t operation = 0; operation < slots; ++operation) {
      std::ranges::copy(pattern.bytes().subspan(layout.source(sender, operation), layout.bytes()),
                        &ring.bytes()[layout.target(operation)]);
    }
  }
  void check(std::size_t from, std::uint64_t first, std::uint64_t end) const {
    layout.check(pattern.bytes(), ring.bytes(), from, first, end);
  }

  static constexpr std::size_t sender = 3;
  Layout layout{GetParam(), 5};
  std::uint64_t slots = layout.ring_operations();
  Pages pattern{layout.pattern_bytes()};
  Pages ring{layout.ring_bytes()};
};

TEST_P(Delivery, PassesUntilOneByteIsWrong) {
  EXPECT_NO_THROW(check(sender, 0, slots));
  ring.bytes()[layout.target(slots - 1) + layout.bytes() - 1] ^= std::byte{1};
  EXPECT_THROW(check(sender, 0, slots), std::runtime_error);
}

TEST_P(Delivery, FailsOnASlotFromTheLastLapOrAnotherSender) {
  EXPECT_THROW(check(sender, slots, slots + 1), std::runtime_error);
  EXPECT_THROW(check(sender + 1, 0, 1), std::runtime_error);
}

INSTANTIATE_TEST_SUITE_P(Sizes, Delivery, testing::Values(4, 61, 4096, 100'000, 4 << 20));

TEST(Samples, QuantilesCoverARunOfAnyLength) {
  for (const int count : {1'000, 1'000'000}) {
    Samples samples;
    for (int sample = 0; sample < count; ++sample) samples.add(1e-3 * sample / count);
    EXPECT_NEAR(samples.quantile_us(0.5), 500, 1);
    EXPECT_NEAR(samples.quantile_us(0.99), 990, 1);
  }
}

}  // namespace
}  // namespace bench
