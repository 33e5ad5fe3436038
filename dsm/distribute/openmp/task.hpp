// A task's record. It is private to a node, so that message handlers can work on it.
//
// A task that another node steals is *lent*: its record stays, and the thief makes a *stand-in*,
// which is the parent of the tasks that it makes there.
#pragma once

#include <atomic>
#include <vector>

#include "openmp/icvs.hpp"
#include "openmp/node.hpp"

namespace edgedsm::openmp {

class Reductions;
struct Agreed;
struct CancelScope;
struct DependenceTable;
struct Task;
struct TaskPool;

/// What a task is, wherever it runs.
struct Job {
  Icvs icvs;
  Reductions* reductions;
  CancelScope* cancel_scope;
  void (*body)(void*);
  /// The task's own variables, if they are in shared memory.
  void* shared_data;
  /// Only threads in this phase may run it.
  std::uint64_t phase;
  /// An implicit task's is zero.
  std::uint32_t depth;
  bool is_final;
  /// Its body destroys its variables, so it runs even if it is cancelled.
  bool must_run;
};

/// Variables that are few and may be moved travel with the task, and so cost no page.
struct SmallData {
  alignas(16) std::array<std::byte, 128> bytes;
};

/// A record's address and node, in one word.
enum class TaskId : std::uint64_t { none };
/// A stand-in's nearest ancestors, its parent first.
using Lineage = std::array<TaskId, 16>;

struct Group {
  /// The owner's children, made in the group, of which some descendant is not done.
  std::atomic<std::uint64_t> open;
  Group* outer;
  /// What the owner had before.
  Reductions* reductions;
  CancelScope* cancel_scope;
  /// Of a worksharing construct's task reduction.
  Agreed* copies;
};

/// Says that `successor` waits for the task in whose list this is.
struct Edge {
  Task* successor;
  Edge* next;
};

struct Task {
  Job job;
  /// Null in an implicit task and a stand-in.
  Task* parent;
  /// The parent's taskgroup that waits for it, and the innermost of its own.
  Group* group;
  Group* open_group;
  /// Of a stand-in, the lent task.
  TaskId original;

  /// One until it completes, and one for each child of which some descendant is not done.
  std::atomic<std::uint32_t> references;
  /// Children that have not completed.
  std::atomic<std::uint32_t> children;
  /// What its completion still needs: the end of its body, and perhaps its event.
  std::atomic<std::uint32_t> steps;

  /// Predecessors that have not completed, and one while its creator holds it back.
  std::atomic<std::uint32_t> blockers;
  bool has_dependences;
  /// Changes when it completes, so that a table can tell it from the record's next use.
  std::atomic<std::uint64_t> serial;
  Edge* successors;
  std::vector<Edge, PrivateAllocator<Edge>> edges;
  /// For its children; made when one first needs it, and kept with the record.
  DependenceTable* table;

  /// Its neighbours in the queue. A free record uses `newer`.
  Task* newer;
  Task* older;
  /// The release that includes what it needs to see.
  std::uint64_t needed_release;
  TaskPool* pool;

  SmallData small_data;
  Lineage lineage;
};

/// One thread's records. They are never freed, so handlers need no allocator.
struct TaskPool {
  Task* free = nullptr;
  /// Freed by other threads and by handlers.
  alignas(64) std::atomic<Task*> returned{nullptr};
  /// How many of the thread's tasks are in the queue.
  std::atomic<int> queued{0};
};

[[gnu::visibility("hidden")]] inline constinit thread_local TaskPool* own_pool = nullptr;

/// Makes sure that the calling thread has a free record.
void refill_pool();

inline Task& new_task(const Job& job) {
  if (own_pool == nullptr || own_pool->free == nullptr) [[unlikely]]
    refill_pool();
  Task& task = *std::exchange(own_pool->free, own_pool->free->newer);
  task.job = job;
  task.parent = nullptr;
  task.group = task.open_group = nullptr;
  task.original = TaskId::none;
  task.references.store(1, std::memory_order_relaxed);
  task.has_dependences = false;
  return task;
}

/// For the thread that made the record.
inline void recycle(Task& task) { task.newer = std::exchange(own_pool->free, &task); }
/// For any thread or handler.
void give_back(Task& task);

inline TaskId id_of(const Task& task) {
  return TaskId{std::uint64_t{index(messenger().self())} << 56 | address_of(&task)};
}
inline NodeId node_of(TaskId id) { return node_id(static_cast<std::uint64_t>(id) >> 56); }
/// On its own node.
inline Task& task_at(TaskId id) {
  return *reinterpret_cast<Task*>(static_cast<std::uint64_t>(id) << 8 >> 8);
}

/// Which tasks a thread may start. One that waits in a task is tied to it, and may start only its
/// descendants.
struct Eligible {
  std::uint64_t phase;
  TaskId ancestor = TaskId::none;
  std::uint32_t ancestor_depth = 0;

  bool includes(const Task& task) const;
};

Lineage lineage_of(const Task& task);

}  // namespace edgedsm::openmp
