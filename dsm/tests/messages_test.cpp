// What lrc/ and sync/ answer to each message.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include "coherence/lrc/intervals.hpp"
#include "tests/hand_wired.hpp"

namespace edgedsm {

void fail(std::string_view cause) { throw std::logic_error(std::string(cause)); }
void vfail(fmt::string_view format, fmt::format_args arguments) {
  fail(fmt::vformat(format, arguments));
}
void fail_errno(std::string_view what) { fail(what); }
void park() { fail("a thread is parked"); }

namespace hand_wired {
namespace {

using Kinds = std::vector<Kind>;

/// It asks for the same at every miss, and guesses nothing.
class Fixed final : public Amendment {
 public:
  Fixed(const PolicyServices& services, const Intent& intent)
      : Amendment(services), intent_(intent) {}
  Intent intent_for(Page /*page*/) override { return intent_; }
  void on_fault(Page /*page*/, Access /*wanted*/, Plan& /*plan*/) override {}

 private:
  const Intent& intent_;
};

class Messages : public testing::Test, private Counters {
 protected:
  Messages() {
    tuning_.objects = tuning_.waiting_threads = tuning_.lock_log = 256;
    wire.hand_over = [this] { return hand_over(); };
    const auto make_policy = [this](const PageView& pages, const Tuning& tuning) {
      Policy& standard = *standards_.emplace_back(make_default_policy(pages, tuning));
      return std::make_unique<Fixed>(PolicyServices{pages, standard, options_, *this}, intent);
    };
    for (std::size_t node = 0; node < 3; ++node)
      nodes.emplace_back(wire, node_id(node), 3, settings_, tuning_, make_policy);
  }

  bool hand_over() {
    if (wire.frames.empty()) return false;
    const Frame frame = std::move(wire.frames.front());
    wire.frames.pop_front();
    if (frame.kind) handed_.push_back(*frame.kind);
    if (frame.kind == Kind::fetch_refusal)
      wire.frames.insert(wire.frames.begin(), late.begin(), late.end());
    nodes[index(frame.to)].host.receive(frame);
    return true;
  }
  /// Empties the wire, and returns the messages since the last call.
  Kinds messages() {
    while (hand_over()) continue;
    return std::exchange(handed_, {});
  }
  /// The stamp takes no frame, so it overtakes all that are on the wire.
  void synchronise(std::size_t from, std::size_t to) {
    Messenger::StampBuffer buffer;
    nodes[from].protocol->release();
    nodes[to].messenger.read_stamp(node_id(from),
                                   nodes[from].messenger.write_stamp(node_id(to), buffer));
    nodes[to].protocol->acquire();
  }
  /// Node 1 borrows the page, and writes its first byte.
  void borrow() {
    intent = Intent::borrow;
    nodes[1].store(0, 7);
    intent = Intent::read;
    ASSERT_EQ(messages(), (Kinds{Kind::fetch_request, Kind::fetch_answer}));
  }
  std::uint64_t count(std::size_t node, std::string_view name) {
    return nodes[node].host.counter(name).value();
  }

 private:
  Counter& named(std::string_view name) override { return nodes.front().host.counter(name); }

  Settings settings_ = [] {
    Settings settings;
    settings.stages = "none";
    settings.loans = "on";
    settings.keep_open = 0;
    return settings;
  }();
  Tuning tuning_ = Tuning::of(settings_, 3);
  ProtocolOptions options_{settings_};
  std::vector<std::unique_ptr<Policy>> standards_;
  Kinds handed_;

 protected:
  Intent intent = Intent::read;
  Wire wire;
  /// These are put on the wire once a fetch has been refused.
  std::deque<Frame> late;
  std::deque<Node> nodes;
};

TEST_F(Messages, AHomeProtectsAPageBeforeItAnswersAMiss) {
  nodes[0].store(0, 5);
  EXPECT_EQ(nodes[1].load(0), 5);
  EXPECT_EQ(messages(), (Kinds{Kind::fetch_request, Kind::fetch_answer}));
  EXPECT_EQ(nodes[0].memory.access(Page{}), Access::read);
}

TEST_F(Messages, AHomeRefusesAMissThatHasOvertakenADiff) {
  nodes[1].store(0, 5);
  messages();
  synchronise(1, 2);
  late = std::exchange(wire.frames, {});
  EXPECT_EQ(nodes[2].load(0), 5);
  EXPECT_EQ(messages(), (Kinds{Kind::fetch_request, Kind::fetch_refusal, Kind::packed_diffs,
                               Kind::fetch_request, Kind::fetch_answer}));
}

TEST_F(Messages, ANoticeSendsADirtyPagesDiffHomeAndClosesIt) {
  nodes[1].store(0, 1);
  nodes[2].store(1, 2);
  synchronise(2, 1);
  messages();
  EXPECT_EQ(nodes[1].memory.access(Page{}), Access::none);
  EXPECT_EQ(nodes[0].load(0) + nodes[0].load(1), 3);
}

TEST_F(Messages, ABorrowedPageCostsOneNoticeAndNoDiff) {
  borrow();
  for (const int value : {8, 9}) {
    nodes[1].store(0, value);
    nodes[1].protocol->release();
  }
  EXPECT_EQ(messages(), Kinds{});
  EXPECT_EQ(count(1, "write_notices"), 1U);
  EXPECT_EQ(count(1, "twins"), 0U);
  EXPECT_EQ(nodes[0].memory.access(Page{}), Access::none);
}

TEST_F(Messages, AThirdNodesMissRecallsALentPageAndLeavesTheBorrowerACopy) {
  borrow();
  synchronise(1, 2);
  EXPECT_EQ(nodes[2].load(0), 7);
  EXPECT_EQ(messages(),
            (Kinds{Kind::fetch_request, Kind::recall, Kind::returned, Kind::fetch_answer}));
  EXPECT_EQ(nodes[1].memory.access(Page{}), Access::read);
}

TEST_F(Messages, ADiffForALentPageIsLaidOverItWhenItComesBack) {
  nodes[2].store(1, 3);
  messages();
  borrow();
  synchronise(2, 0);
  EXPECT_EQ(messages(), Kinds{Kind::packed_diffs});
  EXPECT_EQ(nodes[0].load(1), 3);
  EXPECT_EQ(nodes[0].load(0), 7);
}

TEST_F(Messages, ANoticeEndsALoanUnasked) {
  nodes[2].store(1, 3);
  messages();
  borrow();
  synchronise(2, 1);
  EXPECT_EQ(messages(), (Kinds{Kind::packed_diffs, Kind::returned}));
  EXPECT_EQ(nodes[1].load(0) + nodes[1].load(1), 10);
}

TEST_F(Messages, ALoadDoesNotCountIfItsGateWasClosedMeanwhile) {
  DirectAtomics gates(nodes[0].messenger, 1);
  const auto open = [&] {
    gates.open_and_enter(Page{}, false);
    gates.run(Page{}, {AtomicOperation::Verb::load, 8}, Ordering::relaxed, [] { return 0; });
  };
  EXPECT_FALSE(gates.try_load(Page{}, [] {}));
  open();
  EXPECT_TRUE(gates.try_load(Page{}, [] {}));
  EXPECT_FALSE(gates.try_load(Page{}, [&] {
    EXPECT_TRUE(gates.close(Page{}));
    open();
  }));
}

TEST_F(Messages, ALockStaysUntilItIsAskedForAndItsGrantCarriesTheRelease) {
  std::uintptr_t lock = 8;
  while (nodes[0].messenger.manager_of(lock) != NodeId{0}) lock += 8;
  nodes[2].load(0);
  nodes[1].locks.lock(lock);
  nodes[1].store(0, 4);
  messages();
  nodes[1].locks.unlock(lock);
  nodes[1].locks.lock(lock);
  nodes[1].locks.unlock(lock);
  EXPECT_EQ(messages(), Kinds{});
  nodes[2].locks.lock(lock);
  EXPECT_EQ(messages(), (Kinds{Kind::lock_request, Kind::lock_forward, Kind::hand_over,
                               Kind::packed_diffs, Kind::lock_grant}));
  EXPECT_EQ(nodes[2].load(0), 4);
}

TEST(Tenure, GoesOnOnlyWhileTheNodeReturnsToTheLockWithWorkBetween) {
  using namespace std::chrono_literals;
  const auto length = [](std::uint32_t uses_a_slice) {
    Tenure tenure(0us, 50us);
    Duration now = 0us;
    for (Duration left; (left = tenure.left(now, 1 + now / 50us * uses_a_slice)) > 0us;)
      now += left;
    return now;
  };
  EXPECT_EQ(length(0), 50us);
  EXPECT_EQ(length(3), 16 * 50us);
  EXPECT_EQ(length(1000), 50us);
}

TEST(Treatment, OnlyAHomesUntrackedPageOrAKeptOneStaysWritable) {
  using lrc::Treatment;
  using lrc::treatment_of;
  EXPECT_EQ(treatment_of(State::home_dirty, false, false, false), Treatment::announce);
  EXPECT_EQ(treatment_of(State::home_dirty, true, false, true), Treatment::look_first);
  EXPECT_EQ(treatment_of(State::home_dirty, false, true, true), Treatment::protect);
  EXPECT_EQ(treatment_of(State::dirty, true, false, true), Treatment::keep_open);
  EXPECT_EQ(treatment_of(State::dirty, true, false, false), Treatment::protect);
}

}  // namespace
}  // namespace hand_wired
}  // namespace edgedsm
