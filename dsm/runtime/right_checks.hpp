// What rewritten code calls around a `volatile` access, and before an atomic instruction in a
// library. A check returns at once if the node has the right that the access needs
// (sync/rights.hpp).
//
// A check preserves every register and flag. Its caller leaves a `rewritten::Check` at the
// stack pointer, where it still is afterwards. The check enters the addresses that it has found
// good in one of the thread's `rewritten::CheckedRange`s, so that the caller can skip it the next
// time.
#pragma once

#include <array>
#include <atomic>

#include "base/records/rewritten.hpp"
#include "sync/rights.hpp"

extern "C" void edgedsm_check();
/// Initial-exec, since rewritten code finds it from the thread pointer.
extern "C"
    [[gnu::tls_model("initial-exec")]] constinit thread_local edgedsm::rewritten::CheckedRanges
        edgedsm_checked_ranges;

namespace edgedsm {

struct Runtime;

/// Checks do nothing before this, or after `end_right_checks`.
void begin_right_checks(Runtime& runtime);
void end_right_checks();

/// What the quick half of a check goes by.
struct RightChecks {
  enum class State : std::uint8_t { off, one_node, on };
  /// Remembers two of the system pages whose numbers end in the same 12 bits.
  struct Slot {
    std::atomic<std::uintptr_t> private_page;
    std::atomic<const Rights::Held*> held;
  };

  Slot& slot_of(std::uintptr_t address) { return slots[(address >> 12) % slots.size()]; }

  std::atomic<State> state;
  unsigned word_shift;
  std::array<Slot, 4096> slots;
};
[[gnu::visibility("hidden")]] inline constinit RightChecks right_checks{};

}  // namespace edgedsm
