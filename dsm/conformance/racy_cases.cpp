// Cases that synchronise by plain loads and stores.
#include <sched.h>

#include <array>
#include <atomic>
#include <cstring>

#include "litmus.hpp"

namespace conformance {
namespace {

/// A turn goes round all workers. The flag and the data are on different pages.
void plain_flags(Trial trial) {
  const Pages pages(2, EDSM_CYCLIC);
  pages.fill(4, 0);
  edgedsm::run(edsm_slots(), [=](int worker) {
    for (int round = 0; round < trial.rounds; ++round) {
      const auto turn = static_cast<std::uint32_t>(round * edsm_slots() + worker);
      while (pages.word(0) != turn) sched_yield();
      std::atomic_thread_fence(std::memory_order_acquire);
      expect(pages.word(1), turn, "the data behind a flag", round);
      pages.word(1) = turn + 1;
      std::atomic_thread_fence(std::memory_order_release);
      pages.word(0) = turn + 1;
    }
  });
}

/// Each of two workers sets its flag and reads the other's. At least one must see it set.
void store_then_load(Trial trial) {
  const Pages flags(2, EDSM_CYCLIC);
  const Pages seen(1, 0);
  auto* barrier = edgedsm::make_shared_object<edgedsm::Barrier>();
  flags.fill(4, 0);
  play(2, [=](int role) {
    for (std::uint32_t round = 1; round <= static_cast<std::uint32_t>(trial.rounds); ++round) {
      flags.word(role) = round;
      std::atomic_thread_fence(std::memory_order_seq_cst);  // for the processor's store buffer
      seen.word(0, role) = flags.word(1 - role);
      barrier->wait(2);
      const bool either = seen.word(0, 0) == round || seen.word(0, 1) == round;
      expect(either ? 1 : 0, 1, "whether either saw the other's flag", static_cast<int>(round));
      barrier->wait(2);
    }
  });
}

/// Every worker keeps storing across one page boundary, which needs both pages at once, until each
/// has stored often enough. A worker that starves never ends the case.
void page_fight(Trial trial) {
  const Pages pages(2, EDSM_CYCLIC);
  pages.fill(1024, 0);
  edgedsm::run(edsm_slots(), [=](int worker) {
    auto* across = const_cast<std::uint8_t*>(pages[1]) - 4;
    volatile std::uint32_t& own = pages.word(0, worker);
    int unfinished = 0;
    for (std::uint64_t count = 0; unfinished < edsm_slots();) {
      if (count % 256 == 0) sched_yield();  // there may be more workers than cores
      std::memcpy(across, &count, sizeof count);
      expect(own, count, "its own count, in a fight", static_cast<int>(count));
      own = ++count;
      if (pages.word(0, unfinished) >= static_cast<std::uint32_t>(trial.rounds)) ++unfinished;
    }
  });
}

constexpr std::array racy_table{
    Case{"plain-flags", 10, "workers spin on a plain flag", plain_flags},
    Case{"store-then-load", 30, "two workers cannot both miss the other's store", store_then_load},
    Case{"page-fight", 5000, "all workers store across one page boundary", page_fight},
};

}  // namespace

std::span<const Case> racy_cases() { return racy_table; }

}  // namespace conformance
