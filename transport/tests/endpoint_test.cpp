// The promises of endpoint.hpp, on real threads and UDP links over loopback.
#include <gtest/gtest.h>

#include <atomic>
#include <cstring>
#include <mutex>
#include <thread>

#include "cluster.hpp"
#include "link/system.hpp"

namespace multiedge::test {
namespace {

using namespace std::chrono_literals;

constexpr HandlerId handler{3};
constexpr auto sizes = std::to_array<std::size_t>({0, 1, 8, 300, 4096, 8948, 8949, 70001, 3000000});

void write_and_read_back(Member& node) {
  Endpoint& endpoint = node.endpoint;
  endpoint.connect();
  for (const NodeId peer : {node.next(), endpoint.self()}) {
    const RemoteAddress target = in_heap(peer == endpoint.self() ? 4000003 : 5);
    for (const std::size_t bytes : sizes) {
      const auto source = pattern(bytes, bytes + node.rank());
      std::vector<std::byte> back(bytes);
      endpoint.write(peer, target, source);
      EXPECT_EQ(endpoint.wait(endpoint.read(peer, target, back, Flags::backward_fence)),
                Status::ok);
      EXPECT_TRUE(same(back, source)) << bytes << " bytes";
    }
  }
  node.barrier();
  const std::size_t writer = (node.rank() + endpoint.nodes() - 1) % endpoint.nodes();
  EXPECT_TRUE(
      same(node.memory.subspan(5, sizes.back()), pattern(sizes.back(), sizes.back() + writer)));
}

TEST(Endpoint, TheEndOfABurstArrivesThoughItsWriterNeverCallsAgain) {
  constexpr std::uint64_t writes = 300;
  const std::vector<Statistics> nodes = Cluster{}.run([](Member& node) {
    node.endpoint.connect();
    for (std::uint64_t round = 1; round <= 20; ++round) {
      for (std::uint64_t at = 0; node.rank() == 0 && at < writes; ++at) {
        node.endpoint.write(node.next(), in_heap(8 * at), bytes_of(round), Flags::copy);
      }
      for (std::uint64_t at = 0; node.rank() == 1 && at < writes; ++at) {
        node.endpoint.wait_until([&] { return node.word(8 * at) == round; });
      }
      node.barrier();
    }
  });
  EXPECT_EQ(nodes[0].network.unfenced_ops, 20 * writes);
  EXPECT_LT(nodes[0].network.data_frames, 20 * writes);
}

TEST(Endpoint, WritesAndReadsOfEverySizeUnderEverySetting) {
  const std::vector<std::vector<std::pair<std::string, std::string>>> variants{
      {},
      {{"ordering", "strict"}},
      {{"scheduler", "srr"}, {"progress", "interrupt"}},
      {{"scheduler", "wsrr"}, {"weights", "3,1"}, {"copy-mode", "cp"}},
      {{"scheduler", "sampled"}},
      {{"progress", "poll"}},
      {{"receive-threads", "2"}, {"send-threads", "2"}},
      {{"window-frames", "4"}, {"nics", "lo"}}};
  for (const auto& variant : variants) {
    Cluster cluster{.nodes = 3};
    for (const Setting& setting : cluster.config.settings()) {
      for (const auto& [name, value] : variant) {
        if (name == setting.name()) setting.set(value);
      }
    }
    SCOPED_TRACE(variant.empty() ? "defaults" : variant[0].first + " " + variant[0].second);
    std::uint64_t sent = 0;
    std::uint64_t received = 0;
    for (const Statistics& node : cluster.run(write_and_read_back)) {
      const NetworkCounters& network = node.network;
      std::uint64_t frames = 0;
      for (const LinkCounters& link : std::span(node.links).first(node.link_count)) {
        EXPECT_GT(link.tx_frames, 0U);
        frames += link.tx_frames + link.tx_drops;
        sent += link.tx_bytes;
        received += link.rx_bytes;
      }
      EXPECT_EQ(frames, network.data_frames + network.ack_frames + network.nack_frames +
                            network.probe_frames);
      EXPECT_EQ(network.retransmitted_frames + network.corrupt_frames + network.link_failures, 0U);
    }
    EXPECT_EQ(sent, received);
  }
}

TEST(Endpoint, OneNodeNeedsNoLink) {
  const auto statistics = Cluster{.nodes = 1, .config = {}}.run([](Member& node) {
    node.endpoint.connect();
    // Nobody waits for it, so the service thread must notice.
    node.endpoint.write(node_id(0), in_heap(0), bytes_of(std::uint64_t{7}));
    while (node.word(0) != 7) std::this_thread::yield();
  });
  EXPECT_EQ(statistics[0].network.unfenced_ops, 0U);
}

TEST(Endpoint, AtomicsFromManyThreadsAreExact) {
  constexpr std::uint64_t each = 200;
  std::vector<std::atomic<int>> times_seen(4 * 3 * each);
  Cluster{.nodes = 4}.run([&](Member& node) {
    Endpoint& endpoint = node.endpoint;
    endpoint.connect();
    const auto add = [&] {
      for (std::uint64_t i = 0; i < each; ++i) {
        std::uint64_t old = ~0ULL;
        ASSERT_EQ(endpoint.wait(endpoint.fetch_add(node_id(0), in_heap(8), 1, &old)), Status::ok);
        ++times_seen.at(old);
      }
    };
    const std::array adders{std::jthread(add), std::jthread(add), std::jthread(add)};
    std::array<std::uint64_t, 3> old{};
    endpoint.swap(node.next(), in_heap(16), 5, nullptr, Flags::both_fences);
    endpoint.compare_swap(node.next(), in_heap(16), 4, 9, old.data(), Flags::both_fences);
    endpoint.compare_swap(node.next(), in_heap(16), 5, 6, &old[1], Flags::both_fences);
    endpoint.swap(node.next(), in_heap(16), 0, &old[2], Flags::both_fences);
    EXPECT_EQ(endpoint.drain(), Status::ok);
    EXPECT_EQ(old, (std::array<std::uint64_t, 3>{5, 5, 6}));
  });
  for (const auto& times : times_seen) ASSERT_EQ(times, 1);
}

TEST(Endpoint, LongMessagesArriveWholeAndHandlersMayAnswer) {
  Cluster{}.run([](Member& node) {
    Endpoint& endpoint = node.endpoint;
    const auto message = pattern(max_message_bytes, 1);
    std::atomic<std::size_t> echoed = 0;
    endpoint.on_message(handler, [&](NodeId from, ConstBytes bytes) {
      endpoint.send(from, HandlerId{4}, {}, bytes);
    });
    endpoint.on_message(HandlerId{4}, [&](NodeId, ConstBytes bytes) {
      EXPECT_TRUE(same(bytes, ConstBytes(message).first(bytes.size())));
      echoed += bytes.size() + 1;
    });
    endpoint.connect();
    for (const NodeId peer : {node.next(), endpoint.self()}) {
      endpoint.send(peer, handler, {});
      endpoint.send(peer, handler, ConstBytes(message).first(9), ConstBytes(message).subspan(9));
    }
    endpoint.wait_until([&] { return echoed == 2 * (max_message_bytes + 2); });
    EXPECT_EQ(endpoint.send(node.next(), handler, message, bytes_of('x')).refusal,
              Status::bad_argument);
    endpoint.close();
  });
}

TEST(Endpoint, ALockGuardsACounterThatTravelsWithItsToken) {
  constexpr std::size_t nodes = 16;
  constexpr std::uint64_t rounds = 20;
  std::vector<std::atomic<int>> times_seen(nodes * rounds);
  const auto statistics = Cluster{.nodes = nodes}.run([&](Member& node) {
    Endpoint& endpoint = node.endpoint;
    std::mutex mutex;
    bool has_token = false;
    bool in_use = false;
    bool wanted = false;
    std::uint64_t counter = 0;
    const LockId lock{node_id(1), 42};
    const auto pass_if_free = [&] {
      if (in_use || !wanted) return;
      has_token = wanted = false;
      EXPECT_EQ(endpoint.pass_lock(lock, bytes_of(counter)).refusal, Status::ok);
    };
    endpoint.on_lock({[&](LockId, NodeId, ConstBytes payload) {
                        const std::lock_guard guard(mutex);
                        if (!payload.empty()) std::memcpy(&counter, payload.data(), sizeof counter);
                        has_token = true;
                      },
                      [&](LockId, NodeId) {
                        const std::lock_guard guard(mutex);
                        EXPECT_TRUE(has_token && !wanted);
                        wanted = true;
                        pass_if_free();
                      }});
    endpoint.connect();
    EXPECT_EQ(endpoint.pass_lock(lock, {}).refusal, Status::bad_argument);
    for (std::uint64_t round = 0; round < rounds; ++round) {
      std::unique_lock guard(mutex);
      in_use = true;
      EXPECT_EQ(endpoint.request_lock(lock).refusal, has_token ? Status::bad_argument : Status::ok);
      guard.unlock();
      endpoint.wait_until([&] {
        const std::lock_guard inner(mutex);
        return has_token;
      });
      endpoint.wait(endpoint.write(node.next(), in_heap(0), bytes_of(round)));
      guard.lock();
      ++times_seen.at(counter++);
      in_use = false;
      pass_if_free();
    }
    endpoint.close();
  });
  for (const auto& times : times_seen) ASSERT_EQ(times, 1);
  for (const Statistics& node : statistics) EXPECT_EQ(node.network.retransmitted_frames, 0U);
}

TEST(Endpoint, FailuresReachTheHandleTheHandlerAndDrain) {
  Cluster{}.run([](Member& node) {
    Endpoint& endpoint = node.endpoint;
    std::atomic<int> errors = 0;
    endpoint.on_error([&](NodeId, Status) { ++errors; });
    endpoint.connect();
    const auto source = pattern(50000, 1);
    std::vector<std::byte> back(3000000);
    const RemoteAddress near_end = in_heap(node.memory.size() - 100);
    std::vector<std::pair<Handle, Status>> expected;
    for (const NodeId peer : {node.next(), endpoint.self()}) {
      const RemoteAddress own = in_heap(peer == endpoint.self() ? 0 : 100000);
      expected.insert(
          expected.end(),
          {{endpoint.write(peer, own, source), Status::ok},
           {endpoint.write(peer, near_end, source), Status::bad_address},
           {endpoint.read(peer, near_end, back), Status::bad_address},
           {endpoint.write(peer, {RegionId{9}, 0}, bytes_of(1)), Status::bad_address},
           {endpoint.write(peer, RemoteAddress::at(4096), bytes_of(1)), Status::bad_address},
           {endpoint.fetch_add(peer, in_heap(4), 1, nullptr), Status::bad_address},
           {endpoint.send(peer, handler, source), Status::no_handler},
           {endpoint.write(peer, own + 90000, bytes_of(1)), Status::ok}});
    }
    EXPECT_EQ(endpoint.drain(), Status::bad_address);
    for (const auto& [handle, status] : expected) EXPECT_EQ(endpoint.test(handle), status);
    EXPECT_EQ(errors, 12);
    EXPECT_EQ(endpoint.wait(endpoint.write(node_id(2), in_heap(0), source)), Status::bad_argument);
    EXPECT_EQ(endpoint.test({}), Status::ok);
    endpoint.close();
    EXPECT_EQ(endpoint.wait(endpoint.write(node.next(), in_heap(0), source)), Status::closed);
    EXPECT_EQ(errors, 12);
  });
}

TEST(Endpoint, EveryWaiterNoticesAPlainWriteAndAWake) {
  Cluster{}.run([](Member& node) {
    Endpoint& endpoint = node.endpoint;
    endpoint.connect();
    constexpr std::uint64_t rounds = 500;
    std::atomic<bool> finished = false;
    const auto sleeper = [&] { endpoint.wait_until([&] { return finished.load(); }); };
    const std::array sleepers{std::jthread(sleeper), std::jthread(sleeper)};
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      if (node.rank() == 1) endpoint.wait_until([&] { return node.word(0) == round; });
      endpoint.write(node.next(), in_heap(0), bytes_of(round), Flags::copy);
      if (node.rank() == 0) endpoint.wait_until([&] { return node.word(0) == round; });
    }
    EXPECT_EQ(node.word(0), rounds);
    std::this_thread::sleep_for(30ms);
    finished = true;
    endpoint.wake();
  });
}

TEST(Endpoint, ARestingThreadLooksOnlyWhenItsConditionHolds) {
  Cluster{}.run([](Member& node) {
    Endpoint& endpoint = node.endpoint;
    endpoint.connect();
    constexpr std::uint64_t rounds = 500;
    const std::jthread rester([&] {
      int own_looks = 0;
      endpoint.rest_until([&, self = std::this_thread::get_id()] {
        if (std::this_thread::get_id() == self) ++own_looks;
        return node.word(0) == rounds;
      });
      EXPECT_LE(own_looks, 3);
    });
    for (std::uint64_t round = 1; round <= rounds; ++round) {
      if (node.rank() == 1) endpoint.wait_until([&] { return node.word(0) == round; });
      endpoint.write(node.next(), in_heap(0), bytes_of(round), Flags::copy);
      if (node.rank() == 0) endpoint.wait_until([&] { return node.word(0) == round; });
    }
  });
}

TEST(Endpoint, SparseWritesNotifyAndReadsAreAnnounced) {
  Cluster{}.run([](Member& node) {
    Endpoint& endpoint = node.endpoint;
    std::array<std::uint64_t, 4> watched{};
    std::atomic<std::uint64_t> notified = 0;
    endpoint.add_region(
        RegionId{1}, std::as_writable_bytes(std::span(watched)),
        [&](std::uint64_t offset, std::uint64_t bytes) { watched[offset / 8] = bytes; });
    endpoint.on_notification(
        [&](NodeId, RemoteAddress at, std::uint64_t bytes) { notified += at.offset + bytes; });
    endpoint.connect();
    const auto source = pattern(64000, 1);
    const std::vector<std::uint64_t> even_bytes(1000, 0x5555555555555555);
    const std::array<Piece, 2> pieces{{{1, 2}, {10, 30000}}};
    endpoint.write_masked(node.next(), in_heap(0), source, even_bytes, Flags::notify | Flags::more);
    endpoint.write_scatter(node.next(), in_heap(100000), source, pieces, Flags::notify);
    EXPECT_EQ(endpoint.write_scatter(node.next(), in_heap(0), bytes_of(1), pieces).refusal,
              Status::bad_argument);
    endpoint.wait_until([&] { return notified == 100000 + 2 * source.size(); });
    for (std::size_t i = 0; i < source.size(); ++i) {
      const bool in_piece = (i >= 1 && i < 3) || (i >= 10 && i < 30010);
      EXPECT_EQ(node.memory[i], i % 2 == 0 ? source[i] : std::byte{0});
      EXPECT_EQ(node.memory[100000 + i], in_piece ? source[i] : std::byte{0});
    }
    std::array<std::uint64_t, 2> seen{};
    endpoint.wait(
        endpoint.read(node.next(), {RegionId{1}, 16}, std::as_writable_bytes(std::span(seen))));
    EXPECT_EQ(seen[0], 16U);
    endpoint.close();
  });
}

TEST(Endpoint, AnyAddressIsOptInAndABadOneIsAnError) {
  for (const bool opted_in : {false, true}) {
    // The nodes share this process, so each can name the other's memory.
    const Mapping pages(3 * 4096, "cannot map pages");
    mprotect(pages.data() + 4096, 4096, PROT_READ);
    mprotect(pages.data() + 8192, 4096, PROT_NONE);
    const auto start = RemoteAddress::at(reinterpret_cast<std::uintptr_t>(pages.data()));
    Cluster cluster;
    cluster.config.any_address = opted_in;
    cluster.run([&](Member& node) {
      Endpoint& endpoint = node.endpoint;
      endpoint.connect();
      if (node.rank() != 0) return;
      std::array<std::byte, 8> word{std::byte{9}};
      const Status reached = opted_in ? Status::ok : Status::bad_address;
      EXPECT_EQ(endpoint.wait(endpoint.write(node.next(), start, word)), reached);
      EXPECT_EQ(endpoint.wait(endpoint.read(node.next(), start + 4096, word)), reached);
      for (const Handle handle : {endpoint.write(node.next(), start + 4092, word),
                                  endpoint.read(node.next(), start + 8188, word),
                                  endpoint.swap(node.next(), start + 4096, 1, nullptr),
                                  endpoint.write(node.next(), RemoteAddress::at(0), word),
                                  endpoint.write(node.next(), RemoteAddress::at(~15ULL), word)}) {
        EXPECT_EQ(endpoint.wait(handle), Status::bad_address);
      }
    });
    EXPECT_EQ(pages.data()[0], std::byte(opted_in ? 9 : 0));
  }
}

TEST(Endpoint, NocpCountsWhatItDoesNotDeliver) {
  Cluster cluster;
  cluster.config.copy_mode = "nocp";
  const auto source = pattern(4096, 1);
  const auto statistics = cluster.run([&](Member& node) {
    node.endpoint.connect();
    node.endpoint.write(node.next(), in_heap(0), source);
    node.endpoint.close();
    EXPECT_EQ(node.word(0), 0U);
  });
  EXPECT_EQ(statistics[0].network.discarded_bytes, source.size());
}

TEST(Endpoint, ThrottleBoundsWhatIsIncomplete) {
  Cluster cluster;
  cluster.config.queue_bytes = 4 << 20;
  cluster.run([](Member& node) {
    node.endpoint.connect();
    const auto source = pattern(1 << 20, 1);
    const Flags flags = Flags::copy | Flags::backward_fence;
    for (int i = 0; i < 64; ++i) {
      EXPECT_EQ(node.endpoint.write(node.next(), in_heap(0), source, flags).refusal, Status::ok);
      node.endpoint.throttle();
    }
  });
}

TEST(Endpoint, OnlyAnOvershootLetsAnOperationPassTheQueueLimit) {
  Cluster cluster;
  cluster.config.queue_bytes = 4 << 20;
  cluster.run([](Member& node) {
    if (node.rank() == 0) node.endpoint.allow_overshoot();
    node.endpoint.connect();
    const auto source = pattern(6 << 20, 1);
    EXPECT_EQ(node.endpoint.wait(node.endpoint.write(node.next(), in_heap(0), source, Flags::copy)),
              node.rank() == 0 ? Status::ok : Status::out_of_memory);
  });
}

TEST(Endpoint, ASilentPeerIsLost) {
  Cluster cluster;
  cluster.config.peer_timeout_s = 0.1;
  std::atomic<bool> lost = false;
  cluster.run([&](Member& node) {
    Endpoint& endpoint = node.endpoint;
    endpoint.on_error([&](NodeId, Status status) { lost = status == Status::peer_lost; });
    // While this handler runs, node 1 has no thread left to answer with.
    endpoint.on_message(handler, [&](NodeId, ConstBytes) {
      while (!lost) std::this_thread::sleep_for(1ms);
    });
    endpoint.connect();
    if (node.rank() == 0) {
      EXPECT_EQ(endpoint.wait(endpoint.send(node.next(), handler, {})), Status::peer_lost);
      EXPECT_EQ(endpoint.drain(), Status::peer_lost);
    }
    node.barrier();
  });
  EXPECT_TRUE(lost);
}

TEST(Endpoint, BadSetUpNamesItsCause) {
  const auto failure = [](const std::function<void(std::size_t, Config&)>& prepare) -> std::string {
    try {
      Cluster{.prepare = prepare}.run([](Member& node) { node.endpoint.connect(); });
    } catch (const std::exception& error) {
      return error.what();
    }
    return "nothing";
  };
  const std::vector<std::pair<std::function<void(std::size_t, Config&)>, const char*>> cases{
      {[](std::size_t, Config& config) { config.nics = ""; }, "give --nics"},
      {[](std::size_t, Config& config) { config.nics = "no-such-nic"; }, "no interface named"},
      {[](std::size_t, Config& config) { config.weights = "1"; }, "1 items for 2 links"},
      {[](std::size_t, Config& config) { config.scheduler = "best"; }, "expected one of"},
      {[](std::size_t, Config& config) { config.send_threads = 3; }, "number of links"},
      {[](std::size_t, Config& config) { config.link_type = "packet"; }, "names lo twice"},
      {[](std::size_t rank, Config& config) { config.nics = rank == 0 ? "lo" : "lo,lo"; },
       "2 UDP links"}};
  for (const auto& [prepare, cause] : cases) {
    EXPECT_PRED_FORMAT2(testing::IsSubstring, cause, failure(prepare));
  }
}

}  // namespace
}  // namespace multiedge::test
