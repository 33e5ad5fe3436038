// What follows the end of a task, on this node or another.
#pragma once

#include "openmp/task.hpp"

namespace edgedsm::openmp {

/// Threads that wait for some task to be done. Each adds itself and then looks at the task; a task
/// that is done does the reverse, so one sees the other.
[[gnu::visibility("hidden")]] inline constinit std::atomic<int> task_sleepers{0};

// For these three a thread must be `inside`.
/// The task's body has returned.
void finish_body(Task& task);
/// The event of a detached task, whose record may be on any node.
void fulfil(TaskId task);
/// Gives up one of the task's references.
void drop(Task& task);

/// Acquires if other nodes have reported on tasks since the last time. A thread calls this before
/// it relies on a task being done.
void catch_up();

}  // namespace edgedsm::openmp
