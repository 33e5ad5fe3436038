// One worker's record on its node, and the waits that it shows to a diagnosis.
#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>
#include <string_view>

#include "base/records/rewritten.hpp"
#include "multiedge/types.hpp"
#include "stats/time_account.hpp"

namespace edgedsm {

/// What a worker is waiting for.
struct Wait {
  /// As in "waits for lock"; empty while it runs.
  std::string_view what;
  /// An address, or for a join the worker's number.
  std::uintptr_t object = 0;
  /// Null for a wait that needs no other worker in order to end.
  const multiedge::Predicate* until = nullptr;
};

struct Worker {
  int id = 0;
  /// Tasks that it has been given and has not yet reported finished.
  std::atomic<int> tasks{0};
  TimeAccount time;
  /// Of its thread, once it has one.
  std::atomic<clockid_t> cpu_clock{CLOCK_MONOTONIC};
  /// At its latest fault. Only its own thread uses this.
  std::uintptr_t faulting_instruction = 0;

  /// Its thread's, from its first `volatile` access on.
  std::atomic<rewritten::CheckedRanges*> checked_ranges{nullptr};
  void empty_checked_ranges() const {
    if (checked_ranges == nullptr) return;
    for (rewritten::CheckedRange& range : *checked_ranges) std::atomic_ref(range.bytes) = 0;
  }

  mutable std::mutex wait_mutex;
  Wait wait;
  std::uint64_t waits_begun = 0;
};

/// Null in a thread that the program started itself. Initial-exec, or a thread's first use would
/// call malloc, perhaps in the fault handler.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local Worker* this_worker = nullptr;

/// This node's workers that have a task, and have not gone to sleep in a wait of the runtime's.
inline constinit std::atomic<int> awake_workers{0};

/// Shows a wait in the calling worker's record while it lives.
class Waiting {
 public:
  explicit Waiting(const Wait& wait) {
    if (this_worker != nullptr) outer_ = show(wait);
  }
  ~Waiting() {
    if (this_worker != nullptr) show(outer_);
  }
  Waiting(const Waiting&) = delete;
  Waiting& operator=(const Waiting&) = delete;

 private:
  static Wait show(const Wait& wait) {
    const std::scoped_lock lock(this_worker->wait_mutex);
    ++this_worker->waits_begun;
    return std::exchange(this_worker->wait, wait);
  }

  Wait outer_;
};

}  // namespace edgedsm
