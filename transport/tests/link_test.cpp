// Packet and pcap links on veth pairs, in a user and network namespace that this process makes.
#include <fmt/core.h>
#include <gtest/gtest.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <fstream>
#include <set>
#include <sstream>
#include <thread>

#include "cluster.hpp"
#include "driver/kernel_memory.hpp"
#include "link/run_headers.hpp"

namespace multiedge::test {
namespace {

using namespace std::chrono_literals;

constexpr const char* inside = "MULTIEDGE_TEST_NAMESPACE";

void shell(const std::string& command) {
  // NOLINTNEXTLINE(bugprone-command-processor): the commands are this file's own
  ASSERT_EQ(std::system(("PATH=$PATH:/usr/sbin:/sbin; " + command).c_str()), 0) << command;
}

/// Node 0 has `a0` and `a1`, and node 1 has their other ends, `b0` and `b1`.
void add_rail(int rail, int mtu = 9000) {
  shell(
      fmt::format("ip link add a{0} address 02:00:00:00:0a:0{0} mtu {1} type veth "
                  "peer name b{0} address 02:00:00:00:0b:0{0} mtu {1} && "
                  "for end in a{0} b{0}; do ip link set $end addrgenmode none 2>/dev/null; "
                  "ip link set $end up; done",
                  rail, mtu));
}

LinkCounters kernel_counters(const std::string& nic) {
  std::ifstream table("/proc/self/net/dev");
  LinkCounters counters;
  for (std::string name; table >> name;) {
    if (name != nic + ":") continue;
    std::array<std::uint64_t, 10> columns{};
    for (std::uint64_t& column : columns) table >> column;
    counters = {.tx_frames = columns[9],
                .rx_frames = columns[1],
                .tx_bytes = columns[8],
                .rx_bytes = columns[0]};
  }
  return counters;
}

class Links : public testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv(inside) == nullptr) GTEST_SKIP() << "user namespaces are forbidden here";
    ASSERT_EQ(unshare(CLONE_NEWNET), 0);
    add_rail(0);
    add_rail(1);
  }

  static Cluster cluster(const char* link_type = "packet", const char* copy_mode = "gather") {
    return {.config = {.link_type = link_type, .bind_threads = false, .copy_mode = copy_mode},
            .prepare = [](std::size_t rank, Config& config) {
              config.nics = rank == 0 ? "a0,a1" : "b0,b1";
            }};
  }

  /// Writes fresh bytes to the peer and reads them back.
  static void round_trip(Member& node, std::size_t bytes, std::uint64_t seed) {
    const auto source = pattern(bytes, seed);
    std::vector<std::byte> back(bytes);
    node.endpoint.write(node.next(), in_heap(100), source);
    ASSERT_EQ(node.endpoint.wait(
                  node.endpoint.read(node.next(), in_heap(100), back, Flags::backward_fence)),
              Status::ok);
    ASSERT_TRUE(same(back, source));
  }

  static std::vector<Statistics> exchange_data(const Cluster& nodes, std::size_t bytes) {
    return nodes.run([&](Member& node) {
      node.endpoint.connect();
      for (const std::size_t size : {std::size_t{1}, std::size_t{5000}, bytes, bytes}) {
        round_trip(node, size, size + node.rank());
      }
    });
  }

  static void expect_the_kernel_agrees(const std::vector<Statistics>& statistics) {
    for (std::size_t node = 0; node < 2; ++node) {
      EXPECT_EQ(statistics[node].network.retransmitted_frames, 0U);
      for (std::size_t rail = 0; rail < 2; ++rail) {
        const LinkCounters& ours = statistics[node].links[rail];
        const LinkCounters kernel = kernel_counters(fmt::format("{}{}", "ab"[node], rail));
        EXPECT_GT(ours.tx_frames, 10U);
        // A veth counts a run that it passes whole as one frame, with one set of headers.
        const std::uint64_t unsent = ours.runs == "cut" ? 0 : ours.tx_run_frames - ours.tx_runs;
        const std::uint64_t unseen = ours.rx_run_frames - ours.rx_runs;
        constexpr std::uint64_t header_bytes = 42;
        EXPECT_EQ(std::tuple(ours.tx_frames - unsent, ours.tx_bytes - header_bytes * unsent,
                             ours.rx_frames - unseen, ours.rx_bytes - header_bytes * unseen),
                  std::tie(kernel.tx_frames, kernel.tx_bytes, kernel.rx_frames, kernel.rx_bytes));
      }
    }
  }

  static void survive(const Cluster& nodes, const std::function<void()>& harm,
                      const std::function<void()>& heal);
};

constexpr std::size_t long_bytes = 3'000'000;

TEST_F(Links, PacketCountsEqualTheKernels) {
  Cluster nodes = cluster();
  nodes.config.runs = "off";
  const auto statistics = exchange_data(nodes, long_bytes);
  expect_the_kernel_agrees(statistics);
  EXPECT_EQ(statistics[0].links[0].tx_runs, 0U);
}

/// Runs need a kernel that passes them.
class PacketRuns : public Links {
 protected:
  void SetUp() override {
    if (!kernel_has_packet_runs()) GTEST_SKIP() << "this kernel is older than Linux 6.2";
    Links::SetUp();
  }

  /// Frames for `b0` are cut as they leave `a0`, and so on.
  static void cut_runs() {
    shell("for end in a0 a1 b0 b1; do ip link set $end gso_max_segs 1; done");
  }
  static void expect_mostly_runs(const std::vector<Statistics>& statistics, bool arrive_whole) {
    for (const LinkCounters& link : std::span(statistics[0].links).first(2)) {
      EXPECT_GT(link.tx_run_frames, link.tx_frames * 3 / 4);
      EXPECT_EQ(link.rx_run_frames > link.rx_frames * 3 / 4, arrive_whole);
      EXPECT_EQ(link.kernel_drops, 0U);
    }
  }
  /// The counters of /proc/net/snmp that are not zero, as in `Ip:InReceives`.
  static std::set<std::string> ip_events() {
    std::ifstream table("/proc/self/net/snmp");
    std::set<std::string> events;
    for (std::string names, values; std::getline(table, names) && std::getline(table, values);) {
      std::istringstream name_of(names);
      std::istringstream value_of(values);
      std::string protocol;
      name_of >> protocol;
      value_of >> protocol;
      for (std::string name, value; name_of >> name && value_of >> value;) {
        if (value != "0" && protocol != "Tcp:") events.insert(protocol + name);
      }
    }
    return events;
  }
};

TEST_F(PacketRuns, CountAsTheirFramesInEachCopyModeAndUnderTheCipher) {
  for (const auto& [copy_mode, secure, mtu] :
       {std::tuple("gather", false, 9000), {"cp", false, 1500}, {"gather", true, 1500}}) {
    SCOPED_TRACE(fmt::format("{} {} {}", copy_mode, secure, mtu));
    shell("ip link delete a0; ip link delete a1");
    for (const int rail : {0, 1}) add_rail(rail, mtu);
    Cluster nodes = cluster("packet", copy_mode);
    nodes.config.secure = secure;
    const auto statistics = exchange_data(nodes, long_bytes);
    expect_the_kernel_agrees(statistics);
    expect_mostly_runs(statistics, true);
  }
}

TEST_F(PacketRuns, ThatAreCutCountExactlyAsTheWireDoes) {
  cut_runs();
  Cluster nodes = cluster();
  nodes.config.runs = "cut";
  const auto statistics = exchange_data(nodes, long_bytes);
  expect_the_kernel_agrees(statistics);
  expect_mostly_runs(statistics, false);
}

TEST_F(PacketRuns, LeaveTheIpStackQuietEvenOnARouter) {
  shell(
      "ip address add 10.0.0.1/24 dev b0 && ip route add default via 10.0.0.9 && "
      "cd /proc/sys/net/ipv4 && echo 1 >ip_forward && echo 1 >conf/all/rp_filter");
  expect_mostly_runs(exchange_data(cluster(), long_bytes), true);
  EXPECT_EQ(ip_events(),
            (std::set<std::string>{"Ip:DefaultTTL", "Ip:Forwarding", "Ip:InReceives"}));
}

TEST_F(PacketRuns, AndSingleFramesAreReceivedInTheOrderOfTheirArrival) {
  const auto open = [](const char* nic) {
    return open_link("packet", {.nic = nic, .rx_ring_bytes = 1 << 20, .runs = Runs::whole});
  };
  const std::array links{open("a0"), open("b0")};
  links[0]->connect({&links[1]->facts().address, 1});
  std::uint64_t sent = 0;
  for (const std::size_t count : {1, 1, 3, 1, 2, 2, 2, 2, 2, 1, 4}) {
    std::array<std::uint64_t, 4> numbers{};
    std::vector<Link::Frame> frames(count);
    for (std::size_t i = 0; i < count; ++i) {
      frames[i] = {node_id(0), {bytes_of(numbers[i] = sent++), wire::padding(100)}};
    }
    ASSERT_EQ((count == 1 ? links[0]->send(frames) : links[0]->send_run(frames)).frames, count);
  }
  for (std::uint64_t next = 0; next < sent;) {
    const std::span<const ConstBytes> frames = links[1]->receive().frames;
    for (const ConstBytes frame : frames)
      ASSERT_EQ(wire::load<std::uint64_t>(frame.data()), next++);
    links[1]->release(frames.size());
  }
}

TEST_F(PacketRuns, KeepToASmallRingWhileTheReceiverIsStopped) {
  Cluster nodes = cluster();
  nodes.config.rx_ring_bytes = 1 << 19;
  const auto source = pattern(18'000, 1);
  const auto statistics = nodes.run([&](Member& node) {
    node.endpoint.on_message(HandlerId{0},
                             [](NodeId, ConstBytes) { std::this_thread::sleep_for(50ms); });
    node.endpoint.connect();
    if (node.rank() != 0) return;
    node.endpoint.send(node.next(), HandlerId{0}, {});
    for (int write = 0; write < 100; ++write) {
      node.endpoint.write(node.next(), in_heap(0), source);
      node.endpoint.write(node.next(), in_heap(0), source, Flags::copy);
    }
  });
  EXPECT_GT(statistics[0].links[0].tx_runs, 0U);
  EXPECT_EQ(statistics[1].links[0].kernel_drops + statistics[1].links[1].kernel_drops, 0U);
}

TEST_F(PacketRuns, SpreadOverALinksReceiveQueuesByTheirFlows) {
  shell("ip link set lo up");
  for (const auto& [type, from, to] : {std::tuple("packet", "a0", "b0"), {"udp", "lo", "lo"}}) {
    for (const std::size_t flows : {1, 64}) {
      LinkOptions options{
          .nic = from, .rx_ring_bytes = 8 << 20, .runs = Runs::whole, .flows = flows};
      const auto sender = open_link(type, options);
      options.nic = to;
      options.inlets = 3;
      const auto receiver = open_link(type, options);
      sender->connect({&receiver->facts().address, 1});
      const std::vector<Link::Frame> run(2, {node_id(0), {wire::padding(100)}});
      constexpr std::size_t runs = 64;
      for (std::size_t i = 0; i < runs; ++i) ASSERT_EQ(sender->send_run(run).frames, run.size());

      std::vector<Inlet*> inlets{receiver.get()};
      std::ranges::copy(receiver->more_inlets(), std::back_inserter(inlets));
      std::set<const Inlet*> used;
      for (std::size_t frames = 0; frames < runs * run.size();) {
        for (Inlet* inlet : inlets) {
          const std::size_t count = inlet->receive().frames.size();
          inlet->release(count);
          frames += count;
          if (count != 0) used.insert(inlet);
        }
      }
      EXPECT_EQ(used.size(), flows == 1 ? 1U : 3U) << type;
    }
  }
}

TEST_F(PacketRuns, AreTakenBySeveralThreadsOfOneLink) {
  for (const bool secure : {false, true}) {
    Cluster nodes = cluster();
    nodes.config.receive_threads = 5;
    nodes.config.secure = secure;
    const auto statistics = exchange_data(nodes, long_bytes);
    expect_mostly_runs(statistics, true);
    const NetworkCounters& counted = statistics[1].network;
    EXPECT_EQ(counted.retransmitted_frames + counted.foreign_frames + counted.corrupt_frames, 0U);
  }
}

TEST_F(Links, PcapCountsEqualTheKernels) {
  expect_the_kernel_agrees(exchange_data(cluster("pcap"), long_bytes));
}

TEST_F(Links, TheSmallestMtuSetsTheFrameSize) {
  shell("ip link set b1 mtu 1500");
  expect_the_kernel_agrees(exchange_data(cluster(), long_bytes));
}

TEST_F(Links, MapMovesWholePagesAndCopiesTheEnds) {
  try {
    const KernelPageMover probe;
  } catch (const std::exception& error) {
    GTEST_SKIP() << error.what();
  }
  const auto statistics = exchange_data(cluster("packet", "map"), long_bytes);
  expect_the_kernel_agrees(statistics);
  EXPECT_EQ(statistics[0].network.remapped_bytes, 2 * ((long_bytes + 100) / 4096 - 1) * 4096);
}

TEST_F(Links, UdpTellsWhenTheKernelRefusesRuns) {
  shell("ip link set lo up");
  const auto link = open_link("udp", {.nic = "lo", .rx_ring_bytes = 1 << 20, .runs = Runs::whole});
  link->connect({&link->facts().address, 1});
  // The kernel segments nothing for a socket that sends no checksums.
  const int on = 1;
  ASSERT_EQ(setsockopt(link->descriptors()[0], SOL_SOCKET, SO_NO_CHECK, &on, sizeof on), 0);
  const auto bytes = pattern(1000, 1);
  const std::vector<Link::Frame> frames(3, {node_id(0), {bytes}});
  EXPECT_EQ(link->send_run(frames).obstacle, Link::Obstacle::no_runs);
  EXPECT_EQ(link->send(frames).frames, frames.size());
}

TEST_F(Links, ATinyTransmitRingWrapsOnASlowLink) {
  shell(
      "for end in a0 a1 b0 b1; do tc qdisc add dev $end root tbf rate 100mbit burst 10k limit 4m; "
      "done");
  Cluster nodes = cluster("packet", "cp");
  nodes.config.tx_ring_frames = 2;
  const auto source = pattern(500'000, 1);
  for (const char* runs : {"off", "auto"}) {
    nodes.config.runs = runs;
    const auto statistics = nodes.run([&](Member& node) {
      node.endpoint.connect();
      node.endpoint.write(node.next(), in_heap(0), source);
      node.endpoint.close();
      EXPECT_TRUE(same(node.memory.first(source.size()), source));
    });
    const LinkCounters& link = statistics[0].links[0];
    EXPECT_GT(link.tx_batches, (link.tx_frames - link.tx_run_frames + link.tx_runs) / 4) << runs;
  }
}

TEST_F(Links, AFullTransmitQueueLosesNothing) {
  shell(
      "for end in a0 a1; do tc qdisc add dev $end root tbf rate 200mbit burst 10k limit 30k; done");
  for (const char* copy_mode : {"gather", "cp"}) {
    // This shaper would cut a run, and drop a part of it without a word.
    Cluster nodes = cluster("packet", copy_mode);
    nodes.config.runs = "off";
    const Statistics sender = exchange_data(nodes, 1'000'000)[0];
    EXPECT_EQ(sender.links[0].tx_drops + sender.links[1].tx_drops, 0U) << copy_mode;
  }
}

TEST_F(Links, JunkAndAnotherJobOnTheSameWireDoNoHarm) {
  const std::jthread other_job([] { exchange_data(cluster(), 300'000); });
  const auto junk = open_link("packet", {.nic = "a0", .rx_ring_bytes = 1 << 18});
  junk->connect(std::array<LinkAddress, 1>{0xFFFFFFFFFFFF});
  const auto statistics = cluster().run([&](Member& node) {
    node.endpoint.connect();
    for (std::size_t i = 0; i < 50; ++i) {
      const auto bytes = pattern(1 + i * 100, i);
      if (node.rank() == 0) junk->send(std::array{Link::Frame{node_id(0), {bytes}}});
      round_trip(node, 50000, i);
    }
  });
  EXPECT_GE(statistics[1].network.foreign_frames, 50U);
}

std::chrono::microseconds cpu_time() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return std::chrono::seconds(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         std::chrono::microseconds(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/// Rail 1 is harmed while data flows, given up, healed, and must then carry data again.
void Links::survive(const Cluster& nodes, const std::function<void()>& harm,
                    const std::function<void()>& heal) {
  nodes.run([&](Member& node) {
    node.endpoint.connect();
    if (node.rank() != 0) return;
    std::uint64_t seed = 0;
    const auto transfer_until = [&](const auto& done) {
      const auto give_up_at = std::chrono::steady_clock::now() + 60s;
      while (!done(node.endpoint.statistics()) && !HasFatalFailure()) {
        ASSERT_LT(std::chrono::steady_clock::now(), give_up_at);
        round_trip(node, 200'000, ++seed);
        std::this_thread::sleep_for(1ms);
      }
    };
    std::jthread harming(harm);
    transfer_until([](const Statistics& now) { return now.network.link_failures != 0; });
    harming.join();
    round_trip(node, long_bytes, ++seed);

    const auto before = cpu_time();
    std::this_thread::sleep_for(300ms);
    EXPECT_LT(cpu_time() - before, 100ms) << "a thread spins on the broken link";

    heal();
    transfer_until([](const Statistics& now) {
      return now.network.link_readmissions == now.network.link_failures;
    });
    const std::uint64_t healed_at = kernel_counters("b1").rx_bytes;
    transfer_until(
        [&](const Statistics&) { return kernel_counters("b1").rx_bytes > healed_at + 1'000'000; });
  });
}

TEST_F(Links, OneGoesDownAndComesBack) {
  for (const char* link_type : {"packet", "pcap"}) {
    SCOPED_TRACE(link_type);
    survive(
        cluster(link_type), [] { shell("ip link set a1 down"); },
        [] { shell("ip link set a1 up"); });
  }
}

TEST_F(Links, MulticastIsAskedForOnceTheInterfaceIsThere) {
  const auto link = open_link("packet", {.nic = "a1", .rx_ring_bytes = 1 << 18});
  shell("ip link delete a1");
  link->join(0x060504030203);
  add_rail(1);
  EXPECT_TRUE(link->check());
  shell("ip maddress show a1 | grep -q 03:02:03:04:05:06");
}

TEST_F(Links, OneLosesItsCarrier) {
  survive(cluster(), [] { shell("ip link set b1 down"); }, [] { shell("ip link set b1 up"); });
}

TEST_F(Links, OneIsDeletedAndMadeAgain) {
  for (const Cluster& nodes : {cluster(), cluster("packet", "cp"), cluster("pcap")}) {
    SCOPED_TRACE(nodes.config.link_type + " " + nodes.config.copy_mode);
    survive(nodes, [] { shell("ip link delete a1"); }, [] { add_rail(1); });
  }
}

TEST_F(Links, OneHasItsMtuLoweredAtEitherEnd) {
  for (const char* copy_mode : {"gather", "cp"}) {
    for (const std::string end : {"a1", "b1"}) {
      SCOPED_TRACE(end + " " + copy_mode);
      // A veth passes a whole run whatever its MTU.
      Cluster nodes = cluster("packet", copy_mode);
      nodes.config.runs = "off";
      survive(
          nodes, [&] { shell("ip link set " + end + " mtu 1500"); },
          [&] { shell("ip link set " + end + " mtu 9000"); });
    }
  }
}

}  // namespace
}  // namespace multiedge::test

/// Starts over inside a user namespace: a process that a sanitizer has given a thread cannot enter
/// one by itself.
int main(int argc, char** argv) {
  using multiedge::test::inside;
  // NOLINTNEXTLINE(bugprone-command-processor)
  if (std::getenv(inside) == nullptr && std::system("unshare -Urn true 2>/dev/null") == 0) {
    setenv(inside, "1", 1);
    std::array<std::string, 2> prefix{"unshare", "-Urn"};
    std::vector<char*> command{prefix[0].data(), prefix[1].data()};
    command.insert(command.end(), argv, argv + argc + 1);
    execvp(command[0], command.data());
    return 1;
  }
  testing::InitGoogleTest(&argc, argv);
  return RUN_ALL_TESTS();
}
