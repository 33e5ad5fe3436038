// Cases about cost. Each marks a timed part, whose counters the suite reads from the statistics.
#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "litmus.hpp"

namespace conformance {
namespace {

/// Runs `body(worker, wait)` as the timed part, with every worker already started.
template <class Body>
void timed(int team, Body body) {
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  edgedsm::run(team, [=](int worker) {
    const Body own = body;  // off the shared heap, so that using it causes no miss
    const auto wait = [barrier = barrier, team = team] { barrier->wait(team); };
    wait();
    if (worker == 0) edsm_roi_begin();
    wait();
    own(worker, wait);
    wait();
    if (worker == 0) edsm_roi_end();
    wait();
  });
}

/// Each node but the home needs 16 pages.
void constant_table(Trial trial) {
  const Pages table(16, 0);
  table.fill(64, 7);
  timed(edsm_slots(), [=](int, auto wait) {
    for (int round = 1; round <= trial.rounds; ++round) {
      table.check(64, 7, "a byte of the table", round);
      wait();
    }
  });
}

/// Each node but the home needs one page a round.
void one_miss(Trial trial) {
  const Pages data(1, 0);
  timed(edsm_slots(), [=](int worker, auto wait) {
    for (int round = 1; round <= trial.rounds; ++round) {
      if (worker == 0) data.word(0) = round;
      wait();
      expect(data.word(0), round, "a word that all workers miss on", round);
      wait();
    }
  });
}

void many_locks(Trial trial) {
  constexpr std::size_t locks = 65536;
  constexpr std::size_t conditions = 23000;
  const int node = edsm_nodes() - 1;
  auto* lock = edgedsm::allocate<edgedsm::Lock>(locks, "locks", node);
  auto* condition = edgedsm::allocate<edgedsm::Condition>(conditions, "conditions", node);
  auto* count = edgedsm::make_shared_object<int>(0);
  timed(edsm_slots(), [=](int worker, auto) {
    for (int round = 1; worker == edsm_slots() - 1 && round <= trial.rounds; ++round) {
      for (std::size_t at = 0; at < locks; ++at) new (&lock[at]) edgedsm::Lock;
      for (std::size_t at = 0; at < conditions; ++at) new (&condition[at]) edgedsm::Condition;
    }
  });
  edgedsm::run(edsm_slots(), [=](int) {
    const edgedsm::Guard guard(lock[locks - 1]);
    ++*count;
    condition[conditions - 1].broadcast();
    condition[conditions - 1].wait(lock[locks - 1], [&] { return *count == edsm_slots(); });
  });
  expect(*count, edsm_slots(), "the count under the last lock", 0);
}

/// The node's private memory, which is where notices, twins and queues are.
std::uint64_t private_kibibytes() {
  std::FILE* status = std::fopen("/proc/self/status", "r");
  std::uint64_t found = 0;
  std::array<char, 256> line{};
  while (status != nullptr && std::fgets(line.data(), line.size(), status) != nullptr) {
    if (std::strncmp(line.data(), "RssAnon:", 8) == 0) found = std::strtoull(&line[8], nullptr, 10);
  }
  if (status != nullptr) std::fclose(status);
  expect(found != 0 ? 1 : 0, 1, "whether /proc/self/status has RssAnon", 0);
  return found;
}

/// Two nodes go hand over hand round three locks, with no barrier, so each lock that one takes was
/// the other's. Further nodes hear of it only at the end. Each prints how much its memory grew
/// after the first tenth.
void hand_overs(Trial trial) {
  const Pages data(1, 0);
  const Baton holding(0);
  const Baton behind(1);
  const Baton progress(1);
  auto* locks = edgedsm::make_shared_object<std::array<edgedsm::Lock, 3>>();
  data.fill(4, 0);
  play(edsm_nodes() > 1 ? edsm_nodes() : 2, [=](int role) {
    int turn = 1 - role;
    int held = role;
    // Only one of the two can hold two locks, and it has the count to itself meanwhile.
    const auto go_until = [&](int end, int stage) {
      for (; role < 2 && turn < end; turn += 2) {
        (*locks)[(held + 1) % 3].lock();
        expect(data.word(0), turn, "the count of hand-overs", turn);
        data.word(0) = turn + 1;
        (*locks)[std::exchange(held, (held + 1) % 3)].unlock();
      }
      if (role == 1) progress.raise(stage);
      while (role >= 2 && !progress.reached(stage)) pause_us(20'000);
    };
    if (role < 2) {
      (*locks)[held].lock();
      (role == 0 ? holding : behind).raise(1);
      (role == 0 ? behind : holding).await(1);
    }
    go_until(trial.rounds / 10, 1);
    const std::uint64_t before = private_kibibytes();
    go_until(trial.rounds, 2);
    if (role < 2) (*locks)[held].unlock();
    std::printf("node %d grew by %d KiB\n", edsm_node(),
                static_cast<int>(private_kibibytes() - before));
  });
  expect(data.word(0), trial.rounds, "the count of hand-overs", trial.rounds);
}

constexpr std::array cost_table{
    Case{"constant-table", 100, "all workers read a constant table between barriers",
         constant_table},
    Case{"one-miss", 20, "all workers of a node miss on one page", one_miss},
    Case{"many-locks", 3, "65,536 locks and 23,000 conditions are initialised", many_locks},
    Case{"hand-overs", 1000, "a lock changes hands with no barrier", hand_overs},
};

}  // namespace

std::span<const Case> cost_cases() { return cost_table; }

}  // namespace conformance
