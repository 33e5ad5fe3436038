// A locked queue of tasks for each worker, with stealing. Tasks make more tasks, so a phase ends
// only when every worker is idle at once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "element.hpp"
#include "harness.hpp"

namespace radiosity {

struct Task {
  enum class Kind : std::uint8_t { link, refine, visibility, push_down, average_corners };
  Kind kind;
  Element* element;
  /// A `visibility` task covers `count` interactions from this one on.
  Interaction* interactions = nullptr;
  /// A `link` task pairs its element with `count` roots from this one on.
  int first_root = 0;
  int count = 0;
};

/// A ring of tasks. Its owner adds and takes at one end, and thieves take the oldest.
struct alignas(splash::page_bytes) TaskQueue {
  edgedsm::Lock lock;
  std::span<Task> ring;
  std::size_t oldest = 0;
  std::size_t size = 0;
  /// A thief found nothing here, and may be asleep.
  bool wanted = false;
};

struct alignas(splash::page_bytes) IdleWorkers {
  edgedsm::Lock lock;
  edgedsm::Condition changed;
  int count = 0;
  /// Each of these only grows: calls to look for work again, and phases that have ended.
  std::uint64_t calls = 0;
  std::uint64_t phases = 0;
};

/// The shared part.
struct TaskPool {
  std::span<TaskQueue> queues;
  IdleWorkers* idle;
};

TaskPool make_task_pool(int workers, int tasks_a_queue);

/// One worker's private handle on the pool.
class Scheduler {
 public:
  Scheduler(const TaskPool& pool, int worker) : pool_(pool), worker_(worker) {}

  /// Returns false if this worker's queue is full; the caller then does the task itself.
  bool offer(const Task& task);
  /// Waits for a task. Returns nothing when the phase has ended, which is a barrier.
  std::optional<Task> next();

  std::int64_t stolen() const { return stolen_; }

 private:
  std::optional<Task> take_own();
  std::optional<Task> steal();
  void call_idle_workers();
  /// Returns true when there may be work again, and false when the phase has ended.
  bool rest();

  const TaskPool pool_;
  const int worker_;
  std::uint64_t calls_heard_ = 0;
  std::int64_t stolen_ = 0;
};

}  // namespace radiosity
