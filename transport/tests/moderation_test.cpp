// When a frame wakes a receive thread, and when it may lie for a moment.
#include <gtest/gtest.h>

#include "driver/threads/burst.hpp"
#include "driver/threads/relief.hpp"
#include "driver/threads/stream_watch.hpp"

namespace multiedge::test {
namespace {

/// A receive thread's bed, with a frame that never goes away.
class Relieving : public testing::Test {
 protected:
  Relieving() {
    sources.add(frame.descriptor(), 0);
    bed.add(sources.descriptor(), 0);
    frame.ring();
  }

  bool frame_wakes() const {
    std::array<epoll_event, 2> events;
    return std::ranges::any_of(bed.wait(events, 0),
                               [](const epoll_event& event) { return event.data.u32 == 0; });
  }
  void wait(std::uint32_t times, Time gap) {
    for (std::uint32_t time = 0; time < times; ++time) {
      relief.begin_wait(now += gap);
      EXPECT_FALSE(frame_wakes());
      relief.end_wait(now);
    }
  }

  Bell frame;
  WatchSet sources;
  WatchSet bed;
  Relief relief{bed, sources, Relief::Kind::lingering};
  /// So far ahead that the real alarm stays silent.
  Time now = monotonic_now() + 1h;
};

TEST_F(Relieving, LingersOnlyAfterManyCloseWaitsAndUntilTheAlarm) {
  wait(100, Relief::close_gap);
  EXPECT_TRUE(frame_wakes());
  wait(Relief::price_of_a_gap - 1, 1us);
  EXPECT_TRUE(frame_wakes());
  wait(1, 1us);
  relief.check_alarm(now + Relief::longest_linger - 1us);
  EXPECT_FALSE(frame_wakes());
  relief.check_alarm(now += Relief::longest_linger);
  EXPECT_TRUE(frame_wakes());

  wait(Relief::price_of_a_gap, 1us);
  EXPECT_TRUE(frame_wakes()) << "a wrong hope must be paid for";
  wait(1, 1us);
  EXPECT_FALSE(frame_wakes());
}

TEST_F(Relieving, LeavesAThreadWithACoreOfItsOwnAtWork) {
  Relief none(bed, sources, Relief::Kind::none);
  none.begin_wait(now);
  EXPECT_TRUE(frame_wakes());
  EXPECT_FALSE(none.has_waiters());
}

TEST_F(Relieving, GoesOnLingeringAfterARareGap) {
  wait(2 * Relief::price_of_a_gap + 1, 1us);
  wait(1, Relief::longest_linger);
  EXPECT_FALSE(frame_wakes());
  wait(1, Relief::longest_linger);
  EXPECT_TRUE(frame_wakes());
}

TEST_F(Relieving, TheAlarmReallyWakesTheThread) {
  now = monotonic_now() - 1s;
  wait(Relief::price_of_a_gap + 1, 1us);
  std::array<epoll_event, 2> events;
  ASSERT_EQ(bed.wait(events, 10'000).size(), 1U);
  EXPECT_FALSE(frame_wakes());
  relief.check_alarm(monotonic_now());
  EXPECT_TRUE(frame_wakes());
}

TEST_F(Relieving, GlancesDriveOnlyWhileItLingersAndEndWithTheTraffic) {
  EXPECT_FALSE(relief.wants_glances());
  wait(1, 1s);
  for (std::uint32_t glance = 1; glance <= Relief::price_of_a_gap; ++glance) {
    EXPECT_EQ(relief.on_glance(now += Relief::glance_interval), glance == Relief::price_of_a_gap);
  }
  EXPECT_FALSE(frame_wakes());
  EXPECT_FALSE(relief.on_glance(now + 1ns));
  EXPECT_FALSE(relief.on_glance(now + Relief::attention_span));
  EXPECT_FALSE(relief.wants_glances());
  EXPECT_TRUE(frame_wakes());
}

TEST(Burst, HoldsOnlyWritesThatFollowEachOtherAtOnce) {
  Burst burst(200us);
  Time now = 1s;
  const auto held = [&](std::uint32_t writes, Time gap) {
    std::uint32_t count = 0;
    for (; writes != 0; --writes) {
      count += burst.should_hold(now += gap) ? 1 : 0;
      burst.on_return(now += 5us);
    }
    return count;
  };
  EXPECT_EQ(held(100, Burst::close_gap), 0U);
  EXPECT_EQ(held(Burst::least_streak + 9, 1ns), 10U);
  EXPECT_EQ(held(1, Burst::close_gap), 0U);
}

TEST(Burst, IsSentAtHalfTimeByItsWriterAndOtherwiseAtItsDeadline) {
  Burst burst(200us);
  EXPECT_EQ(burst.on_held(1s), Burst::Step::set_alarm);
  EXPECT_EQ(burst.on_held(1s + 99us), Burst::Step::nothing);
  EXPECT_EQ(burst.on_held(1s + 100us), Burst::Step::send);
  EXPECT_FALSE(burst.end_if_due(1s + 299us));
  EXPECT_TRUE(burst.end_if_due(1s + 300us));
  EXPECT_EQ(burst.deadline(), never);
}

TEST(StreamWatch, NapsInAStreamButNotBetweenQuestions) {
  StreamWatch watch;
  Time now = 1s;
  const auto naps = [&](int times, bool received, bool sent) {
    int count = 0;
    for (int time = 0; time < times; ++time) {
      watch.on_pass(received, sent);
      count += watch.should_nap(now += 10us) ? 1 : 0;
    }
    return count;
  };
  EXPECT_EQ(naps(20, true, true), 0);
  EXPECT_EQ(naps(20, true, false), 18);
  EXPECT_EQ(naps(1, true, true), 1);
  EXPECT_EQ(naps(1, false, false), 0);
}

}  // namespace
}  // namespace multiedge::test
