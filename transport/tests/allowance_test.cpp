// How much of a worker's computing a reference allows.
#include <gtest/gtest.h>

#include "virtual/epoch_book.hpp"

namespace multiedge::virtual_time {
namespace {

class AllowanceTest : public testing::Test {
 protected:
  /// Computes for that long in a hundred pieces, with the steps among them. Returns the charge.
  Time run_epoch(Time cpu, int steps = 0) {
    Time charged{};
    for (int piece = 0; piece < 100; ++piece) {
      charged += allowance.charge(cpu / 100);
      if (piece < steps) allowance.count_step();
    }
    return charged + allowance.end_epoch();
  }
  void expect_epochs(std::uint64_t count, Computing each) {
    epochs.expected = count;
    epochs.entries.fill(each);
  }
  void SetUp() override { allowance.follow(&epochs); }

  EpochBook book;
  WorkerEpochs& epochs = book.worker(0);
  Allowance allowance;
};

TEST_F(AllowanceTest, ColdCachesAreNotCharged) {
  expect_epochs(3, {10ms});
  EXPECT_EQ(run_epoch(55ms), 10ms);
  EXPECT_EQ(run_epoch(12ms), 10ms);
  EXPECT_EQ(run_epoch(7ms), 7ms);
  EXPECT_EQ(run_epoch(55ms), 55ms) << "the reference has no fourth epoch";
}

// A worker that was charged only at its barrier would seem fast, and take the others' tasks.
TEST_F(AllowanceTest, AShortColdEpochDoesNotSetThePaceOfALongOne) {
  expect_epochs(2, {100ms});
  epochs.entries[0] = {100us};
  EXPECT_EQ(run_epoch(700us), 100us);
  EXPECT_GT(allowance.charge(50ms), 49ms);
}

TEST_F(AllowanceTest, PollingIsCharged) {
  expect_epochs(2, {10ms, 10, 1ms});
  EXPECT_EQ(run_epoch(60ms, 40), 40ms);
  EXPECT_EQ(run_epoch(1000ms), 910ms) << "a loop on a flag takes no steps";
}

TEST_F(AllowanceTest, ManyEpochsAreJoinedAndNoTimeIsLost) {
  for (int epoch = 0; epoch < 3000; ++epoch) ASSERT_EQ(run_epoch(100us, 1), 100us);
  EXPECT_EQ(epochs.shift, 2U);
  EXPECT_EQ(epochs.entries[0].time, 400us);
  EXPECT_EQ(epochs.entries[749].steps, 4U);
  EXPECT_EQ(epochs.entries[750].steps, 0U);
}

}  // namespace
}  // namespace multiedge::virtual_time
