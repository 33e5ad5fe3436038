// Counters whose answers can be worked out beforehand.
#include <gtest/gtest.h>

#include <thread>

#include "cluster.hpp"
#include "driver/threads/cpu_meter.hpp"
#include "simulation.hpp"

namespace multiedge::test {
namespace {

constexpr RemoteAddress start{RegionId{0}, 0};

TEST(Counters, OneLostFrameOfFourShowsInEachCounterOnce) {
  Pool pool(SIZE_MAX, [] {});
  SimulationPlan plan;
  plan.network.cuts = {{0, 1s, 1s + 20us}, {1, 1s, 1s + 20us}};
  Simulation simulation(pool, plan);
  simulation.add_heaps(8);
  const auto write = [&](Flags flags, Time pause) {
    const Handle handle = simulation.node(0).write(second, start, wire::bytes_of(std::uint64_t{1}),
                                                   flags | Flags::copy);
    simulation.run_for(pause);
    return handle;
  };
  write(Flags::none, 30us);
  write(Flags::none, 100ns);
  write(Flags::none, 100ns);
  ASSERT_EQ(simulation.wait(0, write(Flags::backward_fence, 100ns)), Status::ok);

  const NetworkCounters totals = simulation.totals();
  EXPECT_EQ(totals.data_frames, 4U);
  EXPECT_EQ(totals.retransmitted_frames, 1U);
  EXPECT_EQ(totals.nack_frames, 1U);
  EXPECT_EQ(totals.out_of_order_frames, 3U);
  EXPECT_EQ(totals.out_of_order_distance, 1U + 2 + 3);
  EXPECT_EQ(totals.held_frames, 1U);
  EXPECT_EQ(totals.duplicate_frames, 0U);
  EXPECT_EQ(totals.fenced_ops, 1U);
  EXPECT_EQ(totals.unfenced_ops, 3U);
  EXPECT_EQ(totals.payload_bytes, 4U * 8);
}

TEST(Outboxes, GetAFencedOperationBeforeThoseForOtherPeers) {
  Pool pool(SIZE_MAX, [] {});
  SimulationPlan plan;
  plan.nodes = 4;
  plan.network.rails.resize(1);
  Simulation simulation(pool, plan);
  for (const std::size_t peer : {1, 2, 3}) {
    const Flags flags = Flags::copy | (peer == 3 ? Flags::backward_fence : Flags::more);
    simulation.node(0).write(node_id(peer), start, wire::bytes_of(std::uint64_t{1}), flags);
  }
  simulation.node(0).transmit(simulation.now());
  std::array<Outgoing*, 3> frames{};
  ASSERT_EQ(simulation.host(0).rails[0].outbox.peek(frames), 3U);
  EXPECT_EQ(frames[0]->to, node_id(3));
}

TEST(Counters, PayloadIsSplitByTagAndALoneWriteIsAcknowledgedOnce) {
  Pool pool(SIZE_MAX, [] {});
  Simulation simulation(pool, {});
  simulation.add_heaps(100);
  std::array<std::byte, 100> bytes{};
  Node& node = simulation.node(0);
  ASSERT_EQ(simulation.wait(0, node.write(second, start, bytes, tagged(2))), Status::ok);
  EXPECT_EQ(simulation.totals().ack_frames, 1U);
  node.write(second, start, std::span(bytes).first(7), Flags::both_fences);
  ASSERT_EQ(simulation.wait(0, node.read(second, start, std::span(bytes).last(30), tagged(3))),
            Status::ok);
  EXPECT_EQ(simulation.totals().tagged_bytes,
            (std::array<std::uint64_t, tags>{7, 0, 100, 0, 0, 0, 0, 30}));
}

TEST(Counters, ALostTailCostsOneProbeOnEachLink) {
  Pool pool(SIZE_MAX, [] {});
  SimulationPlan plan;
  plan.network.cuts = {{0, 1s, 1s + 100us}, {1, 1s, 1s + 100us}};
  Simulation simulation(pool, plan);
  simulation.add_heaps(8);
  simulation.node(0).write(second, start, wire::bytes_of(std::uint64_t{1}), Flags::copy);
  simulation.run_for(1ms);
  EXPECT_EQ(simulation.totals().probe_frames, 0U);
  simulation.run_for(2ms);
  EXPECT_EQ(simulation.totals().probe_frames, 2U);
}

/// Node 1's program never waits, so only its receive thread can answer.
std::vector<Statistics> ask_a_resting_node(const std::string& progress, int questions) {
  Cluster cluster;
  cluster.config.progress = progress;
  std::vector<Statistics> counted(2);
  cluster.run([&](Member& node) {
    node.endpoint.connect();
    node.barrier();
    const Statistics before = node.endpoint.statistics();
    node.barrier();
    for (int question = 0; node.rank() == 0 && question < questions; ++question) {
      std::this_thread::sleep_for(20ms);
      std::uint64_t old = 0;
      EXPECT_EQ(node.endpoint.wait(node.endpoint.fetch_add(second, start, 1, &old)), Status::ok);
    }
    node.barrier();
    counted[node.rank()] = node.endpoint.statistics() - before;
    node.barrier();
  });
  return counted;
}

TEST(Counters, AWakeupIsOfAThreadThatSleptAndIsNamedByItsWork) {
  const std::vector<Statistics> slept = ask_a_resting_node("interrupt", 20);
  const NetworkCounters& asker = slept[0].network;
  const NetworkCounters& answerer = slept[1].network;
  // Each question wakes the answerer, and each answer's acknowledgement waits for the asker's
  // timer. A thread that gets no core for a while deals with two events at once.
  EXPECT_GE(answerer.receive_wakeups, 10U);
  EXPECT_LE(answerer.receive_wakeups, slept[1].links[0].rx_frames + slept[1].links[1].rx_frames);
  EXPECT_GE(asker.send_wakeups, 10U);
  EXPECT_LE(asker.send_wakeups, asker.ack_frames + asker.probe_frames);
  EXPECT_EQ(asker.wakeups, asker.receive_wakeups + asker.send_wakeups + asker.other_wakeups);
  EXPECT_EQ(ask_a_resting_node("poll", 5)[1].network.send_wakeups, 0U);
}

TEST(Counters, EachFrameThatFindsTheBufferFullIsAKernelDrop) {
  const auto link = open_link("udp", {.nic = "lo", .rx_ring_bytes = 1 << 16});
  link->connect(std::array{link->facts().address});
  const std::array<std::byte, 1000> bytes{};
  std::uint64_t sent = 0;
  for (int frame = 0; frame < 2000; ++frame)
    sent += link->send(std::array{Link::Frame{node_id(0), {bytes}}}).frames;
  std::uint64_t received = 0;
  // The kernel may still be delivering.
  for (int pass = 0; pass < 10'000 && received + link->kernel_drops() < sent; ++pass) {
    const std::size_t frames = link->receive().frames.size();
    link->release(frames);
    received += frames;
    if (frames == 0) std::this_thread::sleep_for(1ms);
  }
  EXPECT_GT(link->kernel_drops(), 1000U);
  EXPECT_EQ(received + link->kernel_drops(), sent);
}

std::int64_t own_cpu_ns() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

/// Returns the CPU time that it really took.
std::int64_t use_cpu(std::int64_t ns) {
  const std::int64_t began = own_cpu_ns();
  for (;;) {
    if (const std::int64_t used = own_cpu_ns() - began; used >= ns) return used;
  }
}

TEST(Counters, CpuTimeIsOfServiceThreadsAndOfPassesThatWorked) {
  CpuMeter meter;
  std::int64_t service_ns = 0;
  std::int64_t worked_ns = 0;
  std::thread([&] {
    const CpuMeter::Service service(meter, 3);
    for (int pass = 0; pass < 200; ++pass) {
      const CpuMeter::Pass timed(meter);
      use_cpu(100'000);
      timed.end(true);
    }
    std::this_thread::sleep_for(30ms);
    service_ns = own_cpu_ns();
  }).join();
  NetworkCounters counters;
  meter.count(counters);
  EXPECT_NEAR(counters.service_cpu_ns, service_ns, 0.2 * service_ns);
  EXPECT_EQ(counters.caller_cpu_ns, 0U);

  std::thread([&] {
    for (int pass = 0; pass < 12'000; ++pass) {
      const CpuMeter::Pass timed(meter);
      const std::int64_t used = use_cpu(20'000);
      if (pass % 2 == 0) worked_ns += used;
      timed.end(pass % 2 == 0);
    }
  }).join();
  meter.count(counters);
  EXPECT_GT(counters.caller_cpu_ns, 0.6 * worked_ns);
  EXPECT_LT(counters.caller_cpu_ns, 1.6 * worked_ns);
}

}  // namespace
}  // namespace multiedge::test
