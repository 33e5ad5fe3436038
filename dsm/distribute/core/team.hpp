// What the two kinds of team have in common.
#pragma once

#include <array>

#include "core/core.hpp"
#include "core/thread_locals.hpp"

namespace edgedsm::distribute {

/// What a thread needs in order to take part in one `run_team`.
struct Order {
  TeamBody body;
  const void* region;
  /// In shared memory, by thread number.
  ThreadLocals* locals;
  bool ends_with_barrier;
  alignas(8) std::array<std::byte, most_team_argument_bytes> argument;
};

/// A thread's place in the team that it is running in.
class Membership {
 public:
  virtual bool barrier(bool vote, void (*idle)(void*), void* argument) = 0;
  virtual void nudge() = 0;

  /// Runs the order's body as thread `number`, and the barrier at its end.
  void take_part(const Order& order, int number);

 protected:
  ~Membership() = default;
};

/// For any caller at any time: it starts and joins its threads, and its barrier is a lock and a
/// condition.
void run_general_team(int size, const Order& order, std::size_t stack_bytes);

/// Before the endpoint connects.
void listen_for_nudges(Runtime& runtime);
/// At the end of a thread that may have run teams.
void forget_teams();

}  // namespace edgedsm::distribute
