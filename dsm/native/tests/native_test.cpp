#include <gtest/gtest.h>
#include <sched.h>

#include <array>
#include <cstdint>
#include <cstdlib>
#include <vector>

#include "edgedsm/edgedsm.hpp"

namespace edgedsm {
namespace {

/// Two workers can usually spin for each other; nine outnumber a small machine's cores, and sleep.
class NativeWorkers : public testing::TestWithParam<int> {};
INSTANTIATE_TEST_SUITE_P(FewAndMany, NativeWorkers, testing::Values(2, 9));

TEST_P(NativeWorkers, LockAdmitsOneAtATime) {
  constexpr int rounds = 20000;
  Lock lock;
  Barrier start;
  volatile int count = 0;
  run(GetParam(), [&](int) {
    start.wait(GetParam());
    for (int round = 0; round < rounds; ++round) {
      const Guard guard(lock);
      const int seen = count;
      if (round % 1000 == 0) sched_yield();
      count = seen + 1;
    }
  });
  EXPECT_EQ(count, GetParam() * rounds);
}

TEST_P(NativeWorkers, BarrierHoldsEveryRound) {
  const int workers = GetParam();
  Barrier barrier;
  std::vector<int> reached(workers);
  Atomic<int> mismatches;
  run(workers, [&](int worker) {
    for (int round = 1; round <= 500; ++round) {
      reached[worker] = round;
      barrier.wait(workers);
      for (const int other : reached) mismatches.fetch_add(other == round ? 0 : 1);
      barrier.wait(workers);
    }
  });
  EXPECT_EQ(mismatches.load(), 0);
}

TEST_P(NativeWorkers, SemaphoresAndConditionsPassATurnRound) {
  const int workers = GetParam();
  std::vector<Semaphore> turn(workers);
  Lock lock;
  Condition changed;
  std::array<std::vector<int>, 2> order;
  turn[0].post();
  run(workers, [&](int worker) {
    for (int round = 0; round < 100; ++round) {
      turn[worker].wait();
      order[0].push_back(worker);
      turn[(worker + 1) % workers].post();
    }
    for (int round = 0; round < 100; ++round) {
      const Guard guard(lock);
      changed.wait(lock, [&] { return std::ssize(order[1]) % workers == worker; });
      order[1].push_back(worker);
      changed.broadcast();
    }
  });
  std::vector<int> expected(100 * workers);
  for (int index = 0; index < 100 * workers; ++index) expected[index] = index % workers;
  EXPECT_EQ(order[0], expected);
  EXPECT_EQ(order[1], expected);
}

TEST(Native, StartTakesTheLowestFreeNumber) {
  const auto note_number = [](void* place) { *static_cast<int*>(place) = edsm_worker(); };
  std::array<int, 3> seen{};
  EXPECT_EQ(edsm_start(note_number, &seen[0]), 1);
  EXPECT_EQ(edsm_start(note_number, &seen[1]), 2);
  edsm_join(1);
  EXPECT_EQ(edsm_start(note_number, &seen[2]), 1);
  edsm_join(1);
  edsm_join(2);
  EXPECT_EQ(seen, (std::array{1, 2, 1}));
  EXPECT_EQ(edsm_worker(), 0);
}

TEST(Native, AtomicsKeepToTheirWidth) {
  alignas(8) std::array<std::uint8_t, 2> bytes{255, 7};
  EXPECT_EQ(edsm_atomic_fetch_add(bytes.data(), 1, 3), 255U);
  EXPECT_EQ(edsm_atomic_compare_swap(bytes.data(), 1, 1, 9), 2U);
  EXPECT_EQ(edsm_atomic_compare_swap(bytes.data(), 1, 2, 9), 2U);
  EXPECT_EQ(edsm_atomic_exchange(bytes.data(), 1, 4), 9U);
  EXPECT_EQ(edsm_atomic_load(bytes.data(), 2), 0x0704U);
}

TEST(Native, LargeBlocksStartOnAPage) {
  void* block = edsm_malloc(4096);
  EXPECT_EQ(reinterpret_cast<std::uintptr_t>(block) % 4096, 0U);
  edsm_free(block);
}

TEST(Native, MisuseEndsTheProgramWithItsCause) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(Lock().unlock(), "not held");
  EXPECT_DEATH(edsm_join(5), "not another worker");
  EXPECT_DEATH(run(0, [](int) {}), "takes 1 to");
  EXPECT_DEATH(run(1, [](int) { run(1, [](int) {}); }), "only main");
  const std::uint64_t word = 0;
  EXPECT_DEATH(edsm_atomic_load(&word, 3), "1, 2, 4 or 8 bytes");
  EXPECT_DEATH((setenv("EDGEDSM_THREADS", "2x", 1), edsm_slots()), "EDGEDSM_THREADS");
}

}  // namespace
}  // namespace edgedsm
