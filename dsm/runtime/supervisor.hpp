// Each node's one ordinary thread, for what callbacks may not do: making threads, printing,
// watching memory, finding deadlocks, and ending.
#pragma once

#include <atomic>
#include <cstdint>
#include <optional>

#include "linux/bell.hpp"
#include "net/messenger.hpp"

namespace edgedsm {

struct Runtime;

class Supervisor {
 public:
  explicit Supervisor(Runtime& runtime);

  /// On node 0 this has a thread of its own; elsewhere it is the main thread.
  [[noreturn]] void serve();
  void need_threads() { ring(threads); }
  /// Safe in a signal handler.
  void ask_for_waits() { ring(waits); }

  /// Off node 0: has node 0 call `exit`.
  [[noreturn]] void forward_exit(int status);
  /// On node 0, once the program's destructors have run: ends every node in good order.
  void stop_job();

 private:
  enum Chore : std::uint32_t { threads = 1, waits = 2, inquiry = 4, exit = 8, stop = 16 };
  struct Inquiry;

  void ring(Chore chore);
  void finish(std::int64_t timed_ns);
  /// If every worker here is stuck in a wait, a number that changes whenever one of them moves.
  std::optional<std::uint64_t> stuck_state() const;
  void answer_inquiry();
  void look_for_deadlock();
  void print_waits();

  Runtime& runtime_;
  std::atomic<std::uint32_t> chores_{0};
  Bell bell_;
  std::atomic<bool> stopping_{false};
  std::atomic<int> exit_status_{0};
  std::int64_t timed_ns_ = 0;
  Caller inquirer_{};
  bool inquirer_wants_waits_ = false;
  std::optional<std::uint64_t> last_stuck_state_;
  int stuck_ticks_ = 0;
};

}  // namespace edgedsm
