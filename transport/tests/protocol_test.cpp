// The protocol on the simulated network. Every time and rate here is virtual, and so exact.
#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "simulation.hpp"

namespace multiedge::test {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;
constexpr RemoteAddress at(std::uint64_t offset) { return {RegionId{0}, offset}; }

Pool& pool() {
  static Pool shared(SIZE_MAX, [] {});
  return shared;
}

std::uint64_t word(Simulation& simulation, std::size_t offset) {
  return wire::load<std::uint64_t>(&simulation.heap(1)[offset]);
}

std::uint64_t extra_frames(const NetworkCounters& totals) {
  return totals.ack_frames + totals.nack_frames + totals.probe_frames + totals.retransmitted_frames;
}

/// Sends pairs of a write and then a message, each in a frame of its own, through heavy reordering.
/// Returns how many messages found their write missing.
int overtakings(Flags write_flags, Flags message_flags, bool strict = false) {
  Simulation simulation(
      pool(), {.network = {.delay = 0.5, .longest_delay = 500us}, .tuning = {.strict = strict}});
  constexpr std::uint64_t pairs = 200;
  simulation.add_heaps(8 * (pairs + 1));
  int overtaken = 0;
  simulation.host(1).services.handlers[0] = [&](NodeId, ConstBytes message) {
    const auto pair = wire::load<std::uint64_t>(message.data());
    if (word(simulation, 8 * pair) != pair) ++overtaken;
  };
  Node& node = simulation.node(0);
  for (std::uint64_t pair = 1; pair <= pairs; ++pair) {
    node.write(second, at(8 * pair), wire::bytes_of(pair), write_flags | Flags::copy);
    simulation.run_for(1us);
    node.send(second, HandlerId{0}, wire::bytes_of(pair), {}, message_flags);
    simulation.run_for(1us);
  }
  EXPECT_EQ(simulation.wait(0, node.last_issued(second)), Status::ok);
  EXPECT_GT(simulation.totals().out_of_order_frames, pairs / 2);
  EXPECT_EQ(simulation.totals().retransmitted_frames, 0U);
  return overtaken;
}

TEST(Fences, OrderWhatReordersWithoutThem) {
  EXPECT_GT(overtakings(Flags::none, Flags::none), 20);
  EXPECT_EQ(overtakings(Flags::none, Flags::backward_fence), 0);
  EXPECT_EQ(overtakings(Flags::forward_fence, Flags::none), 0);
  EXPECT_EQ(overtakings(Flags::none, Flags::none, true), 0);
}

/// Reads a word, overwrites it at once, and returns how many reads saw their own overwrite.
int leaks_into_reads(Flags read_flags) {
  Simulation simulation(pool(), {.network = {.loss = 0.2, .delay = 0.5, .longest_delay = 500us}});
  std::array<std::uint64_t, 200> seen{};
  simulation.add_heaps(sizeof seen);
  Node& node = simulation.node(0);
  for (std::size_t i = 0; i < seen.size(); ++i) {
    node.read(second, at(8 * i), std::as_writable_bytes(std::span(&seen[i], 1)), read_flags);
    simulation.run_for(1us);
    node.write(second, at(8 * i), wire::bytes_of(std::uint64_t{1}), Flags::copy);
    simulation.run_for(1us);
  }
  EXPECT_EQ(simulation.wait(0, node.last_issued(second)), Status::ok);
  return static_cast<int>(std::ranges::count(seen, 1));
}

TEST(Fences, KeepALaterWriteOutOfAResentReply) {
  EXPECT_GT(leaks_into_reads(Flags::none), 20);
  EXPECT_EQ(leaks_into_reads(Flags::forward_fence), 0);
}

TEST(Packing, AMissIsOneFrameOutAndItsReplyCarriesTheAck) {
  Simulation simulation(pool(), {.tuning = {.frame_bytes = 9000}});
  simulation.add_heaps(8192);
  std::array<std::byte, 64> versions{};
  std::array<std::byte, 4096> page{};
  Node& node = simulation.node(0);
  for (int miss = 0; miss < 100; ++miss) {
    node.read(second, at(0), versions, Flags::forward_fence | Flags::more);
    ASSERT_EQ(simulation.wait(0, node.read(second, at(4096), page, Flags::none)), Status::ok);
  }
  EXPECT_EQ(simulation.totals().data_frames, 200U);
  EXPECT_EQ(extra_frames(simulation.totals()), 0U);
}

TEST(Packing, AReleaseFillsItsFramesAndTakesOneBatchALink) {
  Simulation simulation(pool(), {.tuning = {.frame_bytes = 9000}});
  simulation.add_heaps(mebibyte);
  simulation.host(1).services.handlers[0] = [](NodeId, ConstBytes) {};
  const std::array<std::byte, 64> diff{};
  Node& node = simulation.node(0);
  for (std::size_t i = 0; i < 1000; ++i) {
    node.write(second, at(128 * i), diff, Flags::copy | Flags::more);
  }
  node.write(second, at(0), std::span(diff).first(8), Flags::both_fences | Flags::more);
  const Handle last = node.send(second, HandlerId{0}, diff, {}, Flags::backward_fence);
  ASSERT_EQ(simulation.wait(0, last), Status::ok);
  const Statistics sender = simulation.host(0).pump.statistics();
  EXPECT_EQ(sender.network.data_frames, 9U);
  EXPECT_EQ(sender.links[0].tx_batches + sender.links[1].tx_batches, 2U);
  EXPECT_EQ(sender.network.fenced_ops, 2U);
  EXPECT_EQ(sender.bytes_to[1], 64U * 1001 + 8);
}

TEST(Packing, AMessageToOnePeerSendsWhatIsHeldForAnother) {
  for (const bool from_a_callback : {false, true}) {
    Simulation simulation(pool(), {.nodes = 3});
    Node& node = simulation.node(0);
    const auto frames_sent = [&] {
      simulation.host(0).pump.fill_outboxes();
      return simulation.totals().data_frames;
    };
    const std::uint64_t value = 7;
    node.write(second, at(0), wire::bytes_of(value), Flags::copy | Flags::more);
    ASSERT_EQ(frames_sent(), 0U);
    const Node* outer = Node::exchange_calling_back(from_a_callback ? &node : nullptr);
    node.send(node_id(2), HandlerId{0}, {}, {}, from_a_callback ? Flags::more : Flags::none);
    Node::exchange_calling_back(outer);
    EXPECT_EQ(frames_sent(), 2U);
  }
}

TEST(Acknowledgements, AreDelayedUnlessSomeoneWaits) {
  Simulation simulation(pool(), {});
  simulation.add_heaps(8);
  Node& node = simulation.node(0);
  const std::uint64_t value = 1;
  const Handle write = node.write(second, at(0), wire::bytes_of(value), Flags::none);
  simulation.run_for(200us);
  EXPECT_EQ(extra_frames(simulation.totals()), 0U);
  const Time start = simulation.now();
  EXPECT_EQ(simulation.wait(0, write), Status::ok);
  EXPECT_LT(simulation.now() - start, 20us);
}

TEST(Loss, AProbeExposesALostTailButNotADescheduledPeer) {
  for (const bool lost : {true, false}) {
    SimulationPlan plan;
    if (lost) plan.network.cuts = {{0, 1s, 1s + 100us}, {1, 1s, 1s + 100us}};
    Simulation simulation(pool(), plan);
    simulation.add_heaps(8);
    if (!lost) simulation.host(1).stopped_until = simulation.now() + 7s;
    const std::uint64_t value = 5;
    const Handle write =
        simulation.node(0).write(second, at(0), wire::bytes_of(value), Flags::none);
    EXPECT_EQ(simulation.wait(0, write), Status::ok);
    EXPECT_EQ(word(simulation, 0), value);
    EXPECT_EQ(simulation.totals().retransmitted_frames, lost ? 1U : 0U);
    EXPECT_EQ(simulation.totals().link_failures, 0U);
    EXPECT_GT(simulation.totals().probe_frames, 0U);
  }
}

TEST(Loss, APeerOutOfReachFailsEveryHandleWithinTenSeconds) {
  // Nothing passes; only small frames pass; nothing passes in one direction.
  for (Cut cut : {Cut{}, Cut{.passes_bytes = 500}, Cut{.only_from = 0}}) {
    SimulationPlan plan;
    for (cut.rail = 0; cut.rail < 2; ++cut.rail) plan.network.cuts.push_back(cut);
    Simulation simulation(pool(), plan);
    simulation.add_heaps(100000);
    std::vector<Status> errors;
    simulation.host(0).services.failed = [&](NodeId, Status status) { errors.push_back(status); };
    Node& node = simulation.node(0);
    const Time start = simulation.now();
    const Handle write = node.write(second, at(0), simulation.heap(0), Flags::none);
    const Handle read = node.read(second, at(0), simulation.heap(0).first(8), Flags::none);
    simulation.node(1).write(first, at(0), simulation.heap(1).first(8), Flags::none);
    EXPECT_EQ(simulation.wait(0, write), Status::peer_lost);
    EXPECT_EQ(node.test(read), Status::peer_lost);
    EXPECT_GE(simulation.now() - start, 8s);
    EXPECT_LT(simulation.now() - start, 10s);
    EXPECT_EQ(errors, std::vector{Status::peer_lost});
    EXPECT_EQ(node.write(second, at(0), {}, Flags::none).refusal, Status::peer_lost);
  }
}

TEST(Strays, FramesOfAnotherJobOrAnEarlierRunAreNotPerformed) {
  Simulation simulation(pool(), {});
  simulation.add_heaps(8);
  const Terms& terms = simulation.node(1).peers().terms(first);
  const auto inject = [&](std::uint32_t token, std::uint64_t value, std::byte damage) {
    struct {
      wire::Record record;
      std::uint64_t value;
    } const body{{wire::Verb::write, 0, 8, 1, 0}, value};
    wire::Header header{
        .token = token, .link_sequence = terms.token_in, .sequence = terms.token_in};
    wire::seal(header, wire::bytes_of(body), {});
    std::array<std::byte, 64> frame{};  // with padding, as a NIC adds
    wire::put(wire::put(frame.data(), wire::bytes_of(header)), wire::bytes_of(body));
    frame[55] ^= damage;
    simulation.network().inject(second, 0, frame);
    simulation.run_for(1us);
    return word(simulation, 0);
  };
  EXPECT_EQ(inject(terms.token_in + 1, 1, std::byte{0}), 0U);
  EXPECT_EQ(inject(terms.token_in, 2, std::byte{1}), 0U);
  EXPECT_EQ(inject(terms.token_in, 3, std::byte{0}), 3U);
  EXPECT_EQ(inject(terms.token_in, 4, std::byte{0}), 3U);
  const NetworkCounters totals = simulation.totals();
  EXPECT_EQ(std::tuple(totals.foreign_frames, totals.corrupt_frames, totals.duplicate_frames),
            std::tuple(1, 1, 1));
}

TEST(Queues, RefuseOperationsBeyondTheLimitAndRecover) {
  Pool small(4 * mebibyte, [] {});
  Simulation simulation(small, {.tuning = {.frame_bytes = 9000}});
  simulation.add_heaps(3 * mebibyte);
  const auto write = [&] {
    return simulation.node(0).write(second, at(0), simulation.heap(0), Flags::copy);
  };
  const Handle taken = write();
  EXPECT_EQ(write().refusal, Status::out_of_memory);
  EXPECT_EQ(simulation.wait(0, taken), Status::ok);
  EXPECT_EQ(simulation.wait(0, write()), Status::ok);
}

/// Two nodes whose queue is over its limit from the start, with memory that no wait frees.
struct FullQueue : testing::Test {
  FullQueue() {
    simulation.add_heaps(mebibyte);
    while (small.admits(0)) small.allocate(Pool::block_bytes.back());
  }
  Handle write() {
    return simulation.node(0).write(second, at(0), simulation.heap(0), Flags::copy);
  }

  Pool small{4 * mebibyte, [] {}};
  Simulation simulation{small, {}};
};

TEST_F(FullQueue, TakesWhatACallbackIssues) {
  EXPECT_EQ(write().refusal, Status::out_of_memory);
  Handle issued;
  simulation.host(0).services.alarm = [&] { issued = write(); };
  simulation.node(0).set_alarm(simulation.now());
  ASSERT_TRUE(simulation.run_until([&] { return issued.peer == second; }));
  EXPECT_EQ(simulation.wait(0, issued), Status::ok);
}

TEST_F(FullQueue, ServesReadsAndLockRequests) {
  bool granted = false;
  simulation.host(0).services.allows_overshoot = true;
  simulation.host(0).services.lock_events = {[&](LockId, NodeId, ConstBytes) { granted = true; },
                                             [](LockId, NodeId) {}};
  Node& node = simulation.node(0);
  for (int i = 0; i < 16; ++i) node.read(second, at(0), simulation.heap(0), Flags::none);
  const Handle last = node.request_lock({second, 1}, Flags::none);
  EXPECT_EQ(simulation.wait(0, last), Status::ok);
  EXPECT_EQ(node.first_failure(last), Status::ok);
  EXPECT_TRUE(simulation.run_until([&] { return granted; }));
}

TEST_F(FullQueue, ALockThatWasWithdrawnAndDroppedGetsANewToken) {
  int grants = 0;
  simulation.host(0).services.allows_overshoot = true;
  simulation.host(0).services.lock_events = {[&](LockId, NodeId, ConstBytes) { ++grants; },
                                             [](LockId, NodeId) { ADD_FAILURE(); }};
  const LockId lock{second, 1};
  for (int round = 1; round <= 2; ++round) {
    EXPECT_EQ(simulation.wait(0, simulation.node(0).request_lock(lock, Flags::none)), Status::ok);
    ASSERT_TRUE(simulation.run_until([&] { return grants == round; }));
    EXPECT_FALSE(simulation.node(1).locks().withdraw(lock.key, second));
    EXPECT_TRUE(simulation.node(1).locks().withdraw(lock.key, node_id(0)));
    EXPECT_TRUE(simulation.node(0).locks().drop(lock));
    EXPECT_FALSE(simulation.node(0).locks().drop(lock));
  }
}

TEST_F(FullQueue, HoldsASenderBackOnlyUntilItsOwnOperationsAreComplete) {
  simulation.host(0).services.allows_overshoot = true;
  const Node& node = simulation.node(0);
  EXPECT_FALSE(node.is_backed_up());
  EXPECT_EQ(write().refusal, Status::ok);
  EXPECT_TRUE(node.is_backed_up());
  EXPECT_TRUE(simulation.run_until([&] { return node.has_room(); }));
}

TEST(Queues, APeerThatIgnoresItsCreditIsOverdrawn) {
  Simulation simulation(pool(), {});
  simulation.add_heaps(mebibyte);
  Connection& connection = simulation.node(0).peers()[second].connection;
  const auto reply = [&](std::size_t mebibytes) {
    for (std::size_t i = 0; i < mebibytes; ++i) connection.reply(1, 0, simulation.heap(0));
  };
  reply(Connection::result_credit_bytes / mebibyte);
  EXPECT_FALSE(connection.is_overdrawn());
  reply(80);
  EXPECT_TRUE(connection.is_overdrawn());
}

/// Every other node streams writes to node 0.
struct Stream {
  Stream(const SimulationPlan& plan, std::size_t bytes = mebibyte)
      : simulation(pool(), plan), write_bytes(bytes), completed(plan.nodes) {
    simulation.add_heaps(write_bytes);
    for (const SimulatedRail& rail : plan.network.rails) gigabits += rail.gigabits_per_second;
    for (std::size_t sender = 1; sender < plan.nodes; ++sender) {
      simulation.host(sender).program = [this, sender] { keep_sending(sender); };
    }
  }

  void keep_sending(std::size_t sender) {
    Node& node = simulation.node(sender);
    const std::uint64_t done = node.peers()[first].completed;
    if (std::exchange(completed[sender], done) != done) {
      longest_stall = std::max(longest_stall, simulation.now() - last_completion);
      last_completion = simulation.now();
    }
    while (node.peers().incomplete_bytes() < 8 * mebibyte) {
      node.write(first, at(0), simulation.heap(sender), Flags::more);
    }
  }

  /// Payload completed in `time`, as a share of what the rails could carry.
  double efficiency(Time time) {
    const auto total = [&] { return std::accumulate(completed.begin(), completed.end(), 0.0); };
    const double before = total();
    simulation.run_for(time);
    return (total() - before) * static_cast<double>(write_bytes) * 8 /
           (gigabits * static_cast<double>(time.count()));
  }

  Simulation simulation;
  std::size_t write_bytes;
  std::vector<std::uint64_t> completed;
  double gigabits = 0;
  Time last_completion = simulation.now();
  Time longest_stall{};
};

SimulationPlan on_rails(std::initializer_list<double> gigabits, std::size_t frame_bytes = 9000) {
  SimulationPlan plan{.network = {.rails = {}, .ring_frames = 800},
                      .tuning = {.frame_bytes = frame_bytes}};
  for (const double rate : gigabits) plan.network.rails.push_back({rate});
  return plan;
}

TEST(Streams, FillTheirRailsWithFewExtraFrames) {
  for (const SimulationPlan& plan : {on_rails({1}, 1500), on_rails({1, 1}, 1500), on_rails({1}),
                                     on_rails({10}), on_rails({1, 1, 1, 1, 1, 1, 1, 1})}) {
    SCOPED_TRACE(testing::Message() << plan.network.rails.size() << " rails of "
                                    << plan.network.rails[0].gigabits_per_second << "G, frames of "
                                    << plan.tuning.frame_bytes);
    Stream stream(plan, 65536);
    stream.simulation.run_for(20ms);
    // The preamble, the checksum and the gap take 24 bytes' time for each frame.
    const auto frame = static_cast<double>(plan.tuning.frame_bytes + ethernet_header_bytes);
    EXPECT_GT(stream.efficiency(Time(1000ms) / static_cast<int>(stream.gigabits)),
              0.95 * frame / (frame + 24));
    const NetworkCounters totals = stream.simulation.totals();
    EXPECT_LT(extra_frames(totals) * 100, totals.data_frames * 3);
    EXPECT_EQ(totals.retransmitted_frames + totals.link_failures, 0U);
  }
}

TEST(Streams, UseUnequalRailsUnlessTheSchedulerIsRoundRobin) {
  for (SimulationPlan plan : {on_rails({4, 1, 1}), on_rails({3, 0.5})}) {
    for (const std::string_view scheduler : {"srr", "wsrr", "wd", "sampled"}) {
      plan.scheduler = scheduler;
      Stream stream(plan, 65536);
      stream.simulation.run_for(50ms);
      const double efficiency = stream.efficiency(150ms);
      EXPECT_TRUE(scheduler == "srr" ? efficiency < 0.6 : efficiency > 0.9)
          << scheduler << " on " << plan.network.rails.size() << " rails: " << efficiency;
      EXPECT_EQ(stream.simulation.totals().link_failures, 0U) << scheduler;
    }
  }
}

TEST(Streams, KeepTheirRateUnderOnePercentLoss) {
  for (SimulationPlan plan : {on_rails({1, 1}, 1500), on_rails({10, 10}), on_rails({10})}) {
    plan.network.loss = 0.01;
    Stream stream(plan, 65536);
    stream.simulation.run_for(20ms);
    EXPECT_GT(stream.efficiency(Time(2000ms) / static_cast<int>(stream.gigabits)), 0.9);
    const NetworkCounters totals = stream.simulation.totals();
    EXPECT_EQ(totals.duplicate_frames, 0U);
    EXPECT_EQ(totals.link_failures, 0U);
  }
}

TEST(Streams, ShareOnePortWithASmallBuffer) {
  for (const std::size_t frame_bytes : {1500, 9000}) {
    SimulationPlan plan = on_rails({1}, frame_bytes);
    plan.nodes = 16;
    plan.network.rails[0].switch_buffer_bytes = 64 * 1024;
    Stream stream(plan, 65536);
    stream.simulation.run_for(50ms);
    EXPECT_GT(stream.efficiency(500ms), 0.85) << frame_bytes;
    for (std::size_t sender = 1; sender < plan.nodes; ++sender) {
      EXPECT_GT(stream.completed[sender], 0U) << "sender " << sender << " starves";
    }
    const NetworkCounters totals = stream.simulation.totals();
    EXPECT_LT(totals.retransmitted_frames * 2, totals.data_frames) << frame_bytes;
  }
}

TEST(Streams, GoRoundACutRailAndReturnToIt) {
  const Cut both_ways{1, 1s + 50ms, 1s + 250ms};
  Cut outward = both_ways;
  outward.only_from = 1;
  Cut backward = both_ways;
  backward.only_from = 0;
  Cut lower_mtu = both_ways;
  lower_mtu.passes_bytes = 1000;
  Cut from_the_start = both_ways;
  from_the_start.from = {};
  int number = 0;
  for (const Cut& cut : {both_ways, outward, backward, lower_mtu, from_the_start}) {
    for (SimulationPlan plan : {on_rails({1, 1}), on_rails({2, 2}, 1500)}) {
      SCOPED_TRACE(number++);
      plan.network.cuts = {cut};
      Stream stream(plan, 65536);
      stream.simulation.run_for(150ms);
      EXPECT_GT(stream.efficiency(100ms), 0.45);
      stream.simulation.run_for(150ms);
      EXPECT_GT(stream.efficiency(50ms), 0.9);
      EXPECT_LT(stream.longest_stall / 1ms, 50);
      const NetworkCounters totals = stream.simulation.totals();
      EXPECT_EQ(totals.link_failures, cut.only_from == 0 ? 0U : 1U);
      EXPECT_EQ(totals.link_readmissions, totals.link_failures);
    }
  }
}

}  // namespace
}  // namespace multiedge::test
