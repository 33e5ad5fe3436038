// Writes to all nodes, on the simulated network and on real endpoints.
#include <gtest/gtest.h>

#include "cluster.hpp"
#include "simulation.hpp"

namespace multiedge::test {
namespace {

class ToAll : public testing::Test {
 protected:
  static constexpr std::size_t nodes = 8;
  static constexpr std::size_t bytes = 1'000'000;

  Simulation& start(bool multicasts, const NetworkPlan& network = {}) {
    simulation_.emplace(pool_, SimulationPlan{nodes, network, {.multicasts = multicasts}});
    simulation_->add_heaps(bytes);
    simulation_->host(3).services.notice = [this](std::string_view line) { notices_ += line; };
    return *simulation_;
  }
  /// From node 3. Returns the bytes that it put on its links.
  std::uint64_t write_and_check() {
    const Handle handle = simulation_->node(3).write_to_all(in_heap(0), source_, Flags::none);
    EXPECT_EQ(simulation_->wait(3, handle), Status::ok);
    for (std::size_t node = 0; node < nodes; ++node) {
      EXPECT_EQ(same(simulation_->heap(node), source_), node != 3) << node;
    }
    return simulation_->host(3).pump.statistics().network.wire_bytes;
  }

  Pool pool_{SIZE_MAX, [] {}};
  std::optional<Simulation> simulation_;
  const std::vector<std::byte> source_ = pattern(bytes, 1);
  std::string notices_;
};

TEST_F(ToAll, MulticastSendsTheBytesOnce) {
  const Simulation& simulation = start(true);
  EXPECT_LT(write_and_check(), bytes * 11 / 10);
  const NetworkCounters totals = simulation.totals();
  EXPECT_EQ(totals.to_all_bytes, bytes);
  EXPECT_EQ(totals.payload_bytes + totals.repaired_parts + totals.relayed_parts, 0U);
}

TEST_F(ToAll, TheTreesWriterSendsThemOnceToo) {
  const Simulation& simulation = start(false);
  EXPECT_LT(write_and_check(), bytes * 11 / 10);
  constexpr std::size_t parts = bytes / 1432 + 1;
  EXPECT_EQ(simulation.totals().relayed_parts, (nodes - 2) * parts);
  EXPECT_EQ(simulation.totals().multicast_frames, 0U);
}

TEST_F(ToAll, OnlyWhatANodeHasMissedIsSentAgain) {
  const Simulation& simulation = start(true, {.loss = 0.02});
  write_and_check();
  const NetworkCounters totals = simulation.totals();
  EXPECT_NEAR(static_cast<double>(totals.repaired_parts),
              0.02 * static_cast<double>(totals.multicast_frames * (nodes - 1)), 30);
  EXPECT_EQ(notices_, "");
}

TEST_F(ToAll, ANetworkWithoutMulticastIsFoundAndNamedOnce) {
  const Simulation& simulation = start(true, {.drops_multicast = true});
  write_and_check();
  const std::uint64_t tried = simulation.totals().multicast_frames;
  write_and_check();
  EXPECT_EQ(simulation.totals().multicast_frames, tried);
  EXPECT_EQ(notices_,
            "edgedsm: multicast does not reach every node, so writes to all take a tree\n");
}

TEST_F(ToAll, ALostNodeEndsItEvenIfOthersWaitBelowItInTheTree) {
  for (const bool multicasts : {true, false}) {
    Simulation& simulation = start(multicasts);
    simulation.host(4).stopped_until = never;
    Node& writer = simulation.node(3);
    EXPECT_EQ(simulation.wait(3, writer.write_to_all(in_heap(0), source_, Flags::none)),
              Status::peer_lost);
    EXPECT_EQ(writer.write_to_all(in_heap(0), source_, Flags::none).refusal, Status::peer_lost);
  }
}

TEST_F(ToAll, FencesAreRefusedAndANotificationNeedsAHandler) {
  Simulation& simulation = start(true);
  Node& writer = simulation.node(3);
  for (const Flags flags : {Flags::backward_fence, Flags::forward_fence, Flags::copy}) {
    EXPECT_EQ(writer.write_to_all(in_heap(0), source_, flags).refusal, Status::bad_argument);
  }
  EXPECT_EQ(simulation.wait(3, writer.write_to_all(in_heap(0), {}, Flags::notify)),
            Status::no_handler);
}

TEST(ToAllEndpoints, EveryNodeWritesAndDrainWaitsForIt) {
  constexpr std::size_t share = 300'000;
  Cluster{.nodes = 5}.run([&](Member& node) {
    node.endpoint.connect();
    const auto own = pattern(share, node.rank());
    node.endpoint.write_to_all(in_heap(node.rank() * share), own);
    ASSERT_EQ(node.endpoint.drain(), Status::ok);
    node.barrier();
    for (std::size_t writer = 0; writer < 5; ++writer) {
      EXPECT_EQ(same(node.memory.subspan(writer * share, share), pattern(share, writer)),
                writer != node.rank());
    }
  });
}

}  // namespace
}  // namespace multiedge::test
