// The node's queue of tasks that are ready, and stealing from other nodes' queues.
//
// Nobody polls. A node that queues a task makes an *offer* to each node that has none from it yet,
// and a refusal uses the offer up. So a phase with no tasks has no messages.
#pragma once

#include "openmp/task.hpp"

namespace edgedsm::openmp {

/// One thread's search for tasks on other nodes.
struct Hunt {
  /// For each node, the number of the offer after which it refused.
  std::array<std::uint32_t, max_nodes> refused{};
  std::size_t last_victim = 0;
};

// These three take a mutex that handlers take, so a thread must be `inside`.
void enqueue(Task& task);
/// Null if there is none.
Task* dequeue(const Eligible& eligible);
/// Returns a stand-in, having acquired, or null.
Task* steal(const Eligible& eligible, Hunt& hunt);

/// Changes whenever a task is queued here or offered.
std::uint64_t task_news();
/// Whether any task of this phase has been.
bool has_had_tasks(std::uint64_t phase);
/// For each thread as it joins a team: how many nodes its tasks are to be offered on.
void set_team_nodes(int nodes);

}  // namespace edgedsm::openmp
