// Making tasks, running them, and waiting for them.
#pragma once

#include "openmp/dependences.hpp"
#include "openmp/member.hpp"

namespace edgedsm::openmp {

/// A task as the program asks for it.
struct Spawn {
  void (*body)(void*);
  /// Its variables. If there is a `copy`, that builds them from this; otherwise they are its bytes.
  void* data = nullptr;
  void (*copy)(void* to, void* from) = nullptr;
  std::size_t bytes = 0;
  std::size_t alignment = 1;
  bool may_defer = false;
  bool is_final = false;
  Dependences dependences{};
  /// Where a detached task's handle goes.
  TaskId* event = nullptr;
  /// Of a taskloop's task: two words that replace the first two of its variables.
  const std::uint64_t* bounds = nullptr;
};

void spawn(Member& me, const Spawn& request);
/// Waits for the earlier children that a task with these clauses would wait for.
void await_dependences(Member& me, const Dependences& dependences);
void await_children(Member& me);
void begin_group(Member& me);
/// The group that a worksharing construct's task reduction implies. It is cancelled with the one
/// around it, if there is one.
void begin_implied_group(Member& me);
void end_group(Member& me);
/// Waits for every task that stems from the thread's implicit task.
void finish_tasks(Member& me);

/// For a thread that has arrived at its team's barrier. The first is cheap.
bool may_find_tasks(const Member& me);
void run_others_tasks(Member& me);

}  // namespace edgedsm::openmp
