// Parts that can be checked alone: the wire format, stores, schedulers, placement and statistics.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "cluster.hpp"
#include "driver/threads/placement.hpp"
#include "link/system.hpp"
#include "node/lock_table.hpp"
#include "node/schedulers/schedulers.hpp"
#include "node/stores.hpp"

namespace multiedge::test {
namespace {

std::vector<std::byte> frame_of(wire::Kind kind, wire::Record record, ConstBytes payload) {
  wire::Header header{.token = 7, .kind = kind};
  wire::seal(header, bytes_of(record), payload);
  std::vector<std::byte> frame(header.length);
  wire::put(wire::put(wire::put(frame.data(), bytes_of(header)), bytes_of(record)), payload);
  return frame;
}

TEST(LockTable, FindsWhatASetFindsAndShrinksAgain) {
  Pool pool(std::size_t{1} << 20, [] { std::abort(); });
  LockTable table(pool);
  std::set<std::uint64_t> keys;
  const auto lock_of = [](std::uint64_t key) { return LockId{node_id(key % 3), key / 3 * 40}; };
  std::mt19937_64 random(1);
  for (int step = 0; step < 200'000; ++step) {
    const std::uint64_t key = random() % 30'000;
    LockTable::Entry* const entry = table.find(lock_of(key));
    ASSERT_EQ(entry != nullptr, keys.contains(key)) << "step " << step;
    if (entry == nullptr) table.find_or_add(lock_of(*keys.insert(key).first));
    if (entry != nullptr) table.erase(*entry), keys.erase(key);
  }
  EXPECT_EQ(table.size(), keys.size());
  const std::size_t bytes_when_full = table.bytes();
  for (const std::uint64_t key : keys) table.erase(*table.find(lock_of(key)));
  EXPECT_LT(100 * table.bytes(), bytes_when_full);
}

TEST(Wire, TheChecksumIsCrc32cAtEveryLength) {
  for (std::uint16_t bytes = 0; bytes < 600; ++bytes) {
    const auto frame =
        frame_of(wire::Kind::request, {wire::Verb::write, 0, bytes}, pattern(bytes, 1));
    std::uint32_t crc = ~0U;
    for (const std::byte byte : std::span(frame).subspan(8)) {
      crc ^= static_cast<std::uint32_t>(byte);
      for (int bit = 0; bit < 8; ++bit) crc = crc >> 1 ^ ((crc & 1) != 0 ? 0x82F63B78 : 0);
    }
    ASSERT_EQ(wire::decode(frame).value().header.checksum, ~crc) << bytes;
  }
}

TEST(Wire, TheChecksumCoversEveryBit) {
  auto frame = frame_of(wire::Kind::request, {wire::Verb::write, 0, 40}, pattern(40, 1));
  for (std::size_t bit = 0; bit < frame.size() * 8; ++bit) {
    frame[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_FALSE(wire::decode(frame)) << "bit " << bit;
    frame[bit / 8] ^= std::byte{1} << bit % 8;
    EXPECT_FALSE(wire::decode(std::span(frame).first(bit / 8)));
  }
}

#if defined(__x86_64__)
TEST(Wire, AChecksumLeavesTheUpperHalvesOfVectorRegistersClear) {
  if (!__builtin_cpu_supports("avx")) GTEST_SKIP() << "no AVX";
  const auto body = pattern(4096, 1);
  wire::Header header{};
  std::array<std::uint64_t, 32> upper{};
  wire::seal(header, body, {});
  asm volatile(
      ".irp r,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
      "vextractf128 $1, %%ymm\\r, 16*\\r(%0)\n"
      ".endr"
      :
      : "r"(upper.data())
      : "memory");
  EXPECT_EQ(upper, decltype(upper){});
}
#endif

TEST(Wire, MalformedRecordsAreRefusedDespiteARightChecksum) {
  using enum wire::Verb;
  const auto payload = pattern(8, 1);
  const auto decodes = [&](wire::Kind kind, wire::Record record) {
    return wire::decode(frame_of(kind, record, payload)).has_value();
  };
  EXPECT_TRUE(decodes(wire::Kind::request, {write, 0, 8}));
  EXPECT_FALSE(decodes(wire::Kind::request, {write, 0, 9}));
  EXPECT_FALSE(decodes(wire::Kind::request, {write, 0, 7}));
  EXPECT_FALSE(decodes(wire::Kind::request, {read, 0, 8}));
  EXPECT_FALSE(decodes(wire::Kind::reply, {write, 0, 8}));
  EXPECT_FALSE(decodes(wire::Kind::reply, {wire::Verb{200}, 0, 8}));
}

TEST(Stores, MaskedOnesTouchNothingOutsideTheMask) {
  // The last block straddles the start of a page that may not be touched at all.
  const Mapping pages(8192, "cannot map pages");
  ASSERT_EQ(mprotect(pages.data() + 4096, 4096, PROT_NONE), 0);
  const std::array<std::uint64_t, 4> masks{0x8000'00FF'7F01'00A5, 0, ~0ULL, 0x1'0001};
  const Bytes target(pages.data() + 4096 - 3 * 64 - 17, 3 * 64 + 17);
  const auto source = pattern(256, 1);
  std::vector<std::byte> payload;
  for (std::size_t block = 0; block < masks.size(); ++block) {
    for (const std::byte byte : bytes_of(masks[block])) payload.push_back(byte);
    for (std::size_t i = 0; masks[block] != 0 && i < 64; ++i) {
      payload.push_back(source[block * 64 + i]);
    }
  }
  EXPECT_EQ(wire::masked_reach(payload), target.size());
  const auto before = pattern(target.size(), 2);
  for (const auto apply : {store_masked, store_masked_portable}) {
    wire::put(target.data(), before);
    apply(target.data(), payload);
    for (std::size_t i = 0; i < target.size(); ++i) {
      ASSERT_EQ(target[i], (masks[i / 64] >> i % 64 & 1) != 0 ? source[i] : before[i]) << i;
    }
  }
}

/// The links that get frames of `bytes` in turn, while none of them drains.
std::string order(std::string_view name, const std::vector<LinkSpeed>& links, LinkMask usable,
                  std::size_t frames, std::size_t bytes = 1000) {
  const auto scheduler = make_scheduler(name, links);
  std::vector<std::size_t> queued(links.size());
  std::string order;
  for (Turn turn; order.size() < frames; queued[turn.link] += bytes) {
    turn = scheduler->next({usable, queued, bytes}, turn);
    order += static_cast<char>('0' + turn.link);
  }
  return order;
}

TEST(Schedulers, FollowTheirRules) {
  const std::vector<LinkSpeed> links{{1000}, {2500}, {1000}};
  EXPECT_EQ(order("srr", links, 0b111, 6), "120120");
  EXPECT_EQ(order("srr", links, 0b101, 4), "2020");
  EXPECT_EQ(order("wsrr", links, 0b111, 11), "00111112200");
  EXPECT_EQ(order("wsrr", links, 0b110, 8), "11111221");
  EXPECT_EQ(order("wd", links, 0b111, 6), "112011");
  const std::array<std::size_t, 3> queued{0, 0, 9000};
  EXPECT_EQ(make_weighted_dynamic(links)->next({0b111, queued, 1500, false}, {2, 1}).link, 1U);
  EXPECT_EQ(make_weighted_dynamic(links)->next({0b111, queued, 1500, true}, {2, 1}).link, 2U);
  // Link 0 answers sooner, and link 1 carries more.
  const std::vector<LinkSpeed> sampled{{1, {10, 20, 40}}, {1, {35, 36, 38}}};
  EXPECT_EQ(order("sampled", sampled, 0b11, 10, 64), "0001111101");
}

constexpr const char* two_sockets = "package:2 numa:1 core:4 pu:2";

TEST(Placement, PutsThreadsAndRingsNearTheirNics) {
  const Placement placement =
      plan_placement({.workers = 4, .services = {1, 0}, .links = {1, 0, {}}}, two_sockets);
  EXPECT_EQ(placement.services, (std::vector<Cpus>{{8, 9}, {0, 1}}));
  EXPECT_EQ(placement.workers, (std::vector<Cpus>{{10, 11}, {12, 13}, {14, 15}, {2, 3}}));
  EXPECT_EQ(placement.links,
            (std::vector<Cpus>{{8, 9, 10, 11, 12, 13, 14, 15}, {0, 1, 2, 3, 4, 5, 6, 7}, {}}));
}

TEST(Placement, GivesNodesOfOneHostCoresOfTheirOwnOrNone) {
  std::set<Cpus> cores;
  for (std::size_t node = 0; node < 4; ++node) {
    const NumaNode nic = node % 2;
    const Placement placement = plan_placement({4, node, 1, {nic}, {nic}}, two_sockets);
    EXPECT_EQ(placement.services.at(0).at(0) / 8, nic);
    cores.insert({placement.services.at(0), placement.workers.at(0)});
  }
  EXPECT_EQ(cores.size(), 8U);
  const Placement tight = plan_placement({4, 1, 2, {0}, {0}}, two_sockets);
  EXPECT_EQ(tight.workers, (std::vector<Cpus>{{2, 3}, {10, 11}}));
  EXPECT_EQ(tight.services, (std::vector<Cpus>{{2, 3, 10, 11}}));
  EXPECT_FALSE(tight.dedicated);
  const Placement crowded = plan_placement({4, 0, 3, {0}, {0}}, two_sockets);
  EXPECT_TRUE(crowded.workers.empty() && crowded.services.empty());
}

TEST(Statistics, SubtractAndPrint) {
  Statistics later{.network = {.data_frames = 9}, .link_count = 1, .node_count = 2};
  later.links[0] = {.type = "udp", .tx_frames = 7};
  later.bytes_to[1] = 5;
  Statistics earlier = later;
  earlier.network.data_frames = earlier.links[0].tx_frames = earlier.bytes_to[1] = 1;
  const std::string json = (later - earlier).json();
  EXPECT_TRUE(json.starts_with(R"({"network": {"data_frames": 8, "retransmitted_frames": 0, )"));
  EXPECT_NE(json.find(R"(}, "links": [{"type": "udp", "tx_frames": 6, )"), std::string::npos);
  EXPECT_TRUE(json.ends_with(R"(}], "bytes_to": [0, 4]})"));
}

}  // namespace
}  // namespace multiedge::test
