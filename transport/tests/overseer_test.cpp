// What the launcher does to the board of virtual time when a node's process ends.
#include "virtual/overseer.hpp"

#include <gtest/gtest.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <thread>

namespace multiedge::virtual_time {
namespace {

TEST(Overseer, WakesAThreadWhoseWakerHasEndedAfterGivingItItsTurn) {
  const Board board(Plan{.nodes = 2, .links = 1, .frame_bytes = 1500, .ring_frames = 8});
  board.node(1).thread_count = 1;
  ThreadRecord& thread = *new (board.node(1).threads().data()) ThreadRecord;
  thread.turn = ThreadRecord::awaited_asleep;
  bool was_woken = false;
  std::thread sleeper([&] {
    was_woken = sleep_on(thread.turn, ThreadRecord::awaited_asleep, std::chrono::seconds(20));
  });
  // Moving the sleepers of a futex onto itself wakes none, and counts them.
  while (syscall(SYS_futex, &thread.turn, FUTEX_REQUEUE, 0, 1, &thread.turn) == 0)
    std::this_thread::yield();
  thread.state = ThreadRecord::State::running;
  thread.turn = ThreadRecord::given;

  Overseer(board).retire(0);
  sleeper.join();
  EXPECT_TRUE(was_woken);
}

}  // namespace
}  // namespace multiedge::virtual_time
