// What the two kinds of team have in common.
#pragma once

#include <array>

#include "core/core.hpp"
#include "core/thread_locals.hpp"
#include "sync/barriers.hpp"

namespace edgedsm::distribute {

/// What a thread number keeps from one of its leader's teams to the next.
struct PoolThread {
  ThreadLocals locals;
  /// As in libgomp, a thread inherits when the team grows to include it, and keeps its own after.
  Inheritance state;

  /// The calling worker becomes this thread, and ceases to be.
  void enter();
  void leave();
};

/// What a thread needs in order to take part in one `run_team`.
struct Order {
  TeamBody body;
  const void* region;
  /// In shared memory, by thread number.
  PoolThread* pool;
  bool ends_with_barrier;
  alignas(8) std::array<std::byte, most_team_argument_bytes> argument;
};

/// The caller's copy of its latest order. It is private, so that a region touches no shared page of
/// the runtime's.
[[gnu::visibility("hidden")]] inline constinit thread_local Order current_order{};

/// A thread's place in the team that it is running in.
class Membership {
 public:
  virtual bool barrier(bool vote, const IdleWork& idle) = 0;
  virtual int node_of(int number) const = 0;
  virtual int nodes() const = 0;

  /// Runs the order's body as thread `number`, and the barrier at its end.
  void take_part(const Order& order, int number);

 protected:
  ~Membership() = default;
};

/// Whether the caller is within `Membership::take_part`.
bool is_team_member();

/// For the private stack: calls `wait` with a barrier's agenda that does `idle`.
void with_agenda(const IdleWork& idle, const auto& wait) {
  const auto is_there = [&] { return idle.is_there(idle.argument); };
  const auto run = [&] {
    const Running running(Running::program);
    call_back_on_shared_stack(idle.run, idle.argument);
    return true;
  };
  const multiedge::Predicate has_work(is_there);
  const multiedge::Predicate work(run);
  Barriers::Agenda agenda{.has_work = &has_work, .work = idle.run != nullptr ? &work : nullptr};
  wait(agenda);
}

}  // namespace edgedsm::distribute
