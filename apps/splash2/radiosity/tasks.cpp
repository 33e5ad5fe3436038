#include "tasks.hpp"

#include <utility>

#include "partition.hpp"
#include "shared_array.hpp"

namespace radiosity {

TaskPool make_task_pool(int workers, int tasks_a_queue) {
  const TaskPool pool{graphics::shared_array<TaskQueue>(workers, "task queues"),
                      edgedsm::make_shared_object<IdleWorkers>()};
  // Whole pages, so that no two rings share one.
  const std::size_t room = splash::fill_pages<Task>(tasks_a_queue);
  for (TaskQueue& queue : pool.queues) {
    queue.ring = graphics::shared_array<Task>(room, "tasks").first(tasks_a_queue);
  }
  return pool;
}

bool Scheduler::offer(const Task& task) {
  TaskQueue& queue = pool_.queues[worker_];
  bool wanted = false;
  {
    const edgedsm::Guard guard(queue.lock);
    if (queue.size == queue.ring.size()) return false;
    queue.ring[(queue.oldest + queue.size++) % queue.ring.size()] = task;
    wanted = std::exchange(queue.wanted, false);
  }
  if (wanted) call_idle_workers();
  return true;
}

std::optional<Task> Scheduler::next() {
  if (const std::optional<Task> task = take_own()) return task;
  // Only its owner adds to a queue, so this worker's stays empty.
  do {
    if (const std::optional<Task> task = steal()) return task;
  } while (rest());
  return std::nullopt;
}

std::optional<Task> Scheduler::take_own() {
  TaskQueue& queue = pool_.queues[worker_];
  const edgedsm::Guard guard(queue.lock);
  if (queue.size == 0) return std::nullopt;
  return queue.ring[(queue.oldest + --queue.size) % queue.ring.size()];
}

std::optional<Task> Scheduler::steal() {
  for (std::size_t turn = 1; turn < pool_.queues.size(); ++turn) {
    TaskQueue& queue = pool_.queues[(worker_ + turn) % pool_.queues.size()];
    const edgedsm::Guard guard(queue.lock);
    if (queue.size > 0) {
      ++stolen_;
      --queue.size;
      return queue.ring[std::exchange(queue.oldest, (queue.oldest + 1) % queue.ring.size())];
    }
    if (!queue.wanted) queue.wanted = true;  // a needless write would dirty the page
  }
  return std::nullopt;
}

void Scheduler::call_idle_workers() {
  IdleWorkers& idle = *pool_.idle;
  const edgedsm::Guard guard(idle.lock);
  ++idle.calls;
  idle.changed.broadcast();
}

bool Scheduler::rest() {
  IdleWorkers& idle = *pool_.idle;
  const edgedsm::Guard guard(idle.lock);
  // An idle worker's queue is empty, so when all are idle no task is left.
  if (++idle.count == std::ssize(pool_.queues)) {
    idle.count = 0;
    ++idle.phases;
    idle.changed.broadcast();
    return false;
  }
  // A call made since this worker last listened may be for a task that its search just missed.
  const std::uint64_t phase = idle.phases;
  idle.changed.wait(idle.lock, [&] { return idle.phases != phase || idle.calls != calls_heard_; });
  calls_heard_ = idle.calls;
  if (idle.phases != phase) return false;
  --idle.count;
  return true;
}

}  // namespace radiosity
