// Sealed links, UDP offload, and the rails that follow from a survey.
#include <gtest/gtest.h>
#include <poll.h>

#include <set>

#include "cluster.hpp"
#include "driver/wiring/wiring.hpp"
#include "link/cipher.hpp"
#include "link/sealed.hpp"

namespace multiedge::test {
namespace {

using Datagram = std::vector<std::byte>;

/// Keeps what is sent, and receives what the test puts in `arriving`.
class Tap final : public Link {
 public:
  Tap() { facts_.frame_bytes = 1500; }
  void connect(std::span<const LinkAddress> /*nodes*/) override {}
  Sent send(std::span<const Frame> frames) override {
    for (const Frame& frame : frames)
      sent.emplace_back(frame.parts[0].begin(), frame.parts[0].end());
    return full ? Sent{0, Obstacle::buffer_full} : Sent{frames.size(), Obstacle::none};
  }
  Received receive() override {
    view_ = arriving;
    return {{&view_, 1}, true};
  }
  void release(std::size_t /*frames*/) override {}
  bool check() override { return true; }
  std::uint64_t kernel_drops() override { return 0; }

  std::vector<Datagram> sent;
  Datagram arriving;
  bool full = false;

 private:
  ConstBytes view_;
};

class SealedEnd {
 public:
  explicit SealedEnd(std::size_t node, std::size_t rail = 0, std::uint8_t key = 1) {
    auto inner = std::make_unique<Tap>();
    tap = inner.get();
    link = seal_link(std::move(inner), {key}, node_id(node), rail);
    link->connect(std::array<LinkAddress, 3>{});
  }

  Datagram seal(std::size_t to, ConstBytes text) const {
    const Link::Frame frame{node_id(to), {text.first(7), {}, text.subspan(7)}};
    link->send({&frame, 1});
    return tap->sent.back();
  }
  Datagram open(Datagram sealed) const {
    tap->arriving = std::move(sealed);
    const ConstBytes text = link->receive().frames.front();
    Datagram copy(text.begin(), text.end());
    link->release(1);
    return copy;
  }

  Tap* tap;
  std::unique_ptr<Link> link;
};

const Datagram text = pattern(100, 1);

TEST(Sealed, AnyChangedBitOrCutIsRefusedAndLeavesTheRealFrameWelcome) {
  const SealedEnd sender(0);
  const SealedEnd receiver(1);
  const Datagram sealed = sender.seal(1, text);
  ASSERT_EQ(sealed.size(), text.size() + seal_head_bytes + seal_tag_bytes);
  for (std::size_t bit = 0; bit < sealed.size() * 8; ++bit) {
    Datagram changed = sealed;
    changed[bit / 8] ^= std::byte{1} << bit % 8;
    ASSERT_TRUE(receiver.open(changed).empty()) << bit;
    changed = sealed;
    changed.resize(bit / 8);
    ASSERT_TRUE(receiver.open(changed).empty()) << bit;
  }
  EXPECT_EQ(receiver.open(sealed), text);
}

TEST(Sealed, OnlyItsOwnNodeRailAndJobOpenAFrame) {
  const Datagram sealed = SealedEnd(0).seal(1, text);
  EXPECT_TRUE(SealedEnd(0).open(sealed).empty());
  EXPECT_TRUE(SealedEnd(2).open(sealed).empty());
  EXPECT_TRUE(SealedEnd(1, 1).open(sealed).empty());
  EXPECT_TRUE(SealedEnd(1, 0, 2).open(sealed).empty());
  EXPECT_EQ(SealedEnd(1).open(sealed), text);
}

TEST(Sealed, EachFramePassesOnceInAnyOrderWithinTheWindow) {
  const SealedEnd sender(0);
  const SealedEnd receiver(1);
  for (int frame = 0; frame < 9000; ++frame) sender.seal(1, text);
  const auto passes = [&](std::size_t frame) {
    return receiver.open(sender.tap->sent[frame]) == text;
  };
  for (const std::size_t frame : {5, 0, 4095, 3, 4102, 4101, 7, 8999, 4904, 8197}) {
    EXPECT_TRUE(passes(frame)) << frame;
    EXPECT_FALSE(passes(frame)) << frame;
  }
  for (const std::size_t old : {0, 5, 4095, 4102, 4903}) EXPECT_FALSE(passes(old)) << old;
}

TEST(Sealed, NoKeystreamIsUsedTwice) {
  std::set<Datagram> ciphertexts;
  std::size_t frames = 0;
  for (const auto& [node, rail] : {std::pair{0, 0}, {0, 1}, {1, 0}}) {
    const SealedEnd sender(node, rail);
    for (std::size_t resend = 0; resend < 60; ++resend, ++frames) {
      sender.tap->full = resend % 5 == 0;
      if (resend == 30) sender.link->connect(std::array<LinkAddress, 3>{});
      const Datagram sealed = sender.seal(resend % 3, text);
      ciphertexts.emplace(sealed.begin() + seal_head_bytes, sealed.end() - seal_tag_bytes);
    }
  }
  EXPECT_EQ(ciphertexts.size(), frames);
  EXPECT_FALSE(ciphertexts.contains(text));
}

TEST(Ciphers, EachLibraryReadsWhatEitherWroteAndRefusesAChange) {
  const Key key{1, 2, 3};
  const Datagram head = pattern(seal_head_bytes, 2);
  const std::array ciphers{make_cipher(key), make_openssl_cipher(key)};
  for (const std::size_t bytes : {60, 1500, 9000}) {
    const Datagram clear = pattern(bytes, 3);
    const ConstBytes whole = clear;
    const std::array parts{whole.first(36), whole.subspan(36, 16), ConstBytes(), whole.subspan(52)};
    for (const auto& writer : ciphers) {
      Datagram sealed(bytes + seal_tag_bytes);
      ASSERT_TRUE(writer->encrypt(head, parts, sealed.data()));
      for (const auto& reader : ciphers) {
        Datagram opened = sealed;
        EXPECT_TRUE(reader->decrypt(head, Bytes(opened).first(bytes))) << bytes;
        EXPECT_TRUE(same(ConstBytes(opened).first(bytes), clear)) << bytes;
        opened = sealed;
        opened[bytes / 2] ^= std::byte{1};
        EXPECT_FALSE(reader->decrypt(head, Bytes(opened).first(bytes))) << bytes;
      }
    }
  }
}

TEST(UdpOffload, ARunArrivesAsTheFramesThatWereSent) {
  for (const Runs receiver : {Runs::whole, Runs::off}) {
    const auto open = [](Runs runs) {
      return open_udp_link({.nic = "lo", .rx_ring_bytes = 1 << 20, .runs = runs});
    };
    const std::array links{open(Runs::whole), open(receiver)};
    links[0]->connect(std::array{links[0]->facts().address, links[1]->facts().address});
    std::vector<Datagram> texts;
    std::vector<Link::Frame> frames;
    for (const std::size_t bytes : {9000, 9000, 9000, 9000, 9000, 9000, 9000, 40}) {
      const ConstBytes whole = texts.emplace_back(pattern(bytes, texts.size()));
      frames.push_back({node_id(1), {whole.first(36), {}, whole.subspan(36)}});
    }
    ASSERT_EQ(links[0]->send_run(frames).frames, frames.size());
    std::vector<Datagram> arrived;
    std::size_t runs = 0;
    pollfd polled{links[1]->descriptors()[0], POLLIN, 0};
    while (arrived.size() < texts.size() && poll(&polled, 1, 60000) > 0) {
      const Link::Received batch = links[1]->receive();
      for (const ConstBytes frame : batch.frames) arrived.emplace_back(frame.begin(), frame.end());
      runs += batch.runs;
      links[1]->release(batch.frames.size());
    }
    EXPECT_TRUE(arrived == texts);
    EXPECT_EQ(runs, receiver == Runs::whole ? 1U : 0U);
  }
}

/// Two hosts with three NICs each. `reach[i]` has the NICs of the second that NIC i of the first
/// reaches.
Wiring two_hosts(const std::vector<std::vector<std::size_t>>& reach) {
  Wiring wiring;
  for (const char* host : {"one", "two"}) {
    wiring.nodes.push_back({host,
                            {{"x"}, {"y"}, {"z"}},
                            std::vector<std::uint16_t>(18),
                            std::vector<std::uint8_t>(18)});
  }
  for (std::size_t near = 0; near < reach.size(); ++near) {
    for (const std::size_t far : reach[near]) {
      wiring.nodes[1].heard[wiring.slot({0, near}, far)] = 9000;
      wiring.nodes[0].heard[wiring.slot({1, far}, near)] = 1500;
    }
  }
  return wiring;
}

using Order = std::vector<std::size_t>;

TEST(Wiring, OneSwitchKeepsTheOrderUnlessSubnetsSayOtherwise) {
  Wiring wiring = two_hosts({{0, 1, 2}, {0, 1, 2}, {0, 1, 2}});
  EXPECT_EQ(wiring.rails().nics.at(1), (Order{0, 1, 2}));
  EXPECT_EQ(wiring.rails().frame_bytes, 1500U);
  wiring.nodes[0].nics[0].subnet = wiring.nodes[1].nics[2].subnet = 7;
  EXPECT_EQ(wiring.rails().nics.at(1), (Order{2, 1, 0}));
}

TEST(Wiring, AnEarlierRailGivesWayToOneWithNoOtherChoice) {
  EXPECT_EQ(two_hosts({{0, 1}, {1, 2}, {0}}).rails().nics.at(1), (Order{1, 2, 0}));
}

TEST(Wiring, APathThatWorksOneWayIsNone) {
  Wiring wiring = two_hosts({{0}, {1}, {2}});
  wiring.nodes[0].heard[wiring.slot({1, 1}, 1)] = 0;
  EXPECT_NE(wiring.rails().problem.find("y does not reach y of host one"), std::string::npos);
}

}  // namespace
}  // namespace multiedge::test
