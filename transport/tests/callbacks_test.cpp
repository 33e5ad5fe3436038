// The hooks around a served read, the alarm, and a thread's record of being in a callback.
#include <gtest/gtest.h>

#include <atomic>
#include <thread>

#include "cluster.hpp"
#include "simulation.hpp"

namespace multiedge::test {
namespace {

TEST(ReadHooks, TheBytesAreCopiedBetweenThem) {
  Cluster{}.run([](Member& node) {
    constexpr RegionId hooked{1};
    std::array<std::uint64_t, 4> words{};
    std::atomic<int> reads_done = 0;
    std::thread::id announcer;
    EXPECT_THROW(node.endpoint.on_read_done(hooked, {}), std::invalid_argument);
    node.endpoint.add_region(hooked, std::as_writable_bytes(std::span(words)),
                             [&](std::uint64_t, std::uint64_t) {
                               announcer = std::this_thread::get_id();
                               words[2] = 1;
                             });
    node.endpoint.on_read_done(hooked, [&](std::uint64_t offset, std::uint64_t bytes) {
      EXPECT_EQ(announcer, std::this_thread::get_id());
      EXPECT_EQ(offset, 16U);
      EXPECT_EQ(bytes, 8U);
      words[2] = 2;
      ++reads_done;
    });
    node.endpoint.connect();
    std::uint64_t seen = 0;
    const Bytes into = std::as_writable_bytes(std::span(&seen, 1));
    EXPECT_EQ(node.endpoint.wait(node.endpoint.read(node.next(), {hooked, 16}, into)), Status::ok);
    EXPECT_EQ(seen, 1U);
    EXPECT_EQ(node.endpoint.wait(node.endpoint.read(node.next(), {hooked, 32}, into)),
              Status::bad_address);
    node.endpoint.close();
    EXPECT_EQ(reads_done, 1);
  });
}

TEST(NodeAlarm, TheEarliestTimeWinsAndRingingClearsIt) {
  Pool pool(SIZE_MAX, [] {});
  Simulation simulation(pool, {});
  Node& node = simulation.node(0);
  const Time began = simulation.now();
  std::vector<Time> rings;
  simulation.host(0).services.alarm = [&] {
    EXPECT_TRUE(node.is_calling_back());
    rings.push_back(simulation.now() - began);
    if (rings.size() == 1) node.set_alarm(began + 7ms);
  };
  for (const Time after : {3ms, 2ms, 5ms}) node.set_alarm(began + after);
  simulation.run_for(1s);
  EXPECT_EQ(rings, (std::vector<Time>{2ms, 7ms}));
}

TEST(NodeAlarm, ItRingsWithNobodyWaitingAndWhatItIssuesIsSent) {
  Cluster{}.run([](Member& node) {
    Endpoint& endpoint = node.endpoint;
    std::atomic<std::uint64_t> rings = 0;
    endpoint.on_alarm([&] {
      const std::uint64_t ring = ++rings;
      endpoint.write(node.next(), in_heap(0), bytes_of(ring), Flags::copy | Flags::backward_fence);
      if (ring < 3) endpoint.set_alarm(100us);
    });
    endpoint.connect();
    if (node.rank() == 0) endpoint.set_alarm(1ms);
    if (node.rank() == 1) endpoint.wait_until([&] { return node.word(0) == 3; });
    node.barrier();
    if (node.rank() == 1) {
      endpoint.set_alarm(std::chrono::nanoseconds::max());
      endpoint.set_alarm(-1s);
      endpoint.wait_until([&] { return rings == 3; });
    }
    endpoint.close();
    EXPECT_EQ(rings, 3U);
  });
}

TEST(CallingBack, CanBeSavedAndRestored) {
  Pool pool(SIZE_MAX, [] {});
  Simulation simulation(pool, {});
  const Node& node = simulation.node(0);
  EXPECT_EQ(Node::exchange_calling_back(&node), nullptr);
  EXPECT_TRUE(node.is_calling_back());
  EXPECT_EQ(Node::exchange_calling_back(nullptr), &node);
  EXPECT_FALSE(node.is_calling_back());
}

}  // namespace
}  // namespace multiedge::test
