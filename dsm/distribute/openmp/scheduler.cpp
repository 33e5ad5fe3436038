#include "openmp/scheduler.hpp"

#include <alloca.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "openmp/cancellation.hpp"
#include "openmp/completion.hpp"
#include "openmp/queue.hpp"

namespace edgedsm::openmp {
namespace {

/// A task with this many children that have not completed waits for each further one's turn.
constexpr std::uint32_t most_children = 1 << 16;

/// The search of a thread that has nothing of its own to wait for.
constinit thread_local Hunt idle_hunt;

// Near the root there is room for a loop that makes tasks to feed the whole team. Deeper down a
// thread keeps only a few in the queue, so that a fine-grained recursion runs mostly as calls.
bool has_queued_enough(const Member& me) {
  const int room = std::max(64 * me.size >> std::min(me.task->job.depth, 30U), 3);
  return me.size == 1 || own_pool->queued.load(std::memory_order_relaxed) >= room;
}

void run_recorded(Member& me, Task& task) {
  catch_up();
  const Job& job = task.job;
  if (!me.may_cancel || job.must_run || !tasks_cancelled(me, job.cancel_scope)) {
    Task* const suspended = std::exchange(me.task, &task);
    job.body(job.shared_data != nullptr ? job.shared_data : task.small_data.bytes.data());
    me.task = suspended;
  }
  if (job.shared_data != nullptr) std::free(job.shared_data);
  inside([&task] { finish_body(task); });
}

bool run_one(Member& me, const Eligible& eligible, Hunt* hunt) {
  Task* const task = inside([eligible, hunt] {
    Task* const here = dequeue(eligible);
    return here != nullptr || hunt == nullptr ? here : steal(eligible, *hunt);
  });
  if (task != nullptr) run_recorded(me, *task);
  return task != nullptr;
}

/// Runs tasks until `count`, which is in private memory, has fallen to `floor`.
template <class Count>
[[gnu::noinline]] void work_until(Member& me, const Eligible& eligible,
                                  const std::atomic<Count>& count, Count floor) {
  Hunt* hunt = nullptr;
  while (count != floor) {
    const std::uint64_t news = task_news();
    if (run_one(me, eligible, hunt)) continue;
    if (hunt == nullptr && me.nodes > 1) {
      hunt = new_private<Hunt>();
      continue;
    }
    const auto changed = [&count, floor, news] { return count == floor || task_news() != news; };
    inside([changed, number = me.number] {
      const Booked waiting(messenger().probe(), Activity::barrier);
      ++task_sleepers;
      messenger().waiter().block("the tasks of thread", number, changed);
      --task_sleepers;
    });
  }
  if (hunt != nullptr) delete_private(hunt);
}

template <class Count>
void await_descendants(Member& me, const std::atomic<Count>& count, Count floor) {
  if (count != floor) work_until(me, {me.phase, id_of(*me.task), me.task->job.depth}, count, floor);
  catch_up();
}

Task& new_child(const Member& me, const Spawn& request) {
  Task& parent = *me.task;
  Task& task = new_task(parent.job);
  task.parent = &parent;
  ++task.job.depth;
  task.job.is_final |= request.is_final;
  return task;
}

/// Makes the parent and its taskgroup wait for the task's descendants.
void attach(Task& task) {
  ++task.parent->references;
  task.group = task.parent->open_group;
  if (task.group != nullptr) ++task.group->open;
}

void capture(const Spawn& request, void* data) {
  if (request.copy != nullptr) {
    request.copy(data, request.data);
  } else if (data != request.data && request.bytes != 0) {
    std::memcpy(data, request.data, request.bytes);
  }
  if (request.bounds != nullptr) std::memcpy(data, request.bounds, 2 * sizeof(std::uint64_t));
}

/// Nothing else hears of such a task, unless it leaves children behind.
void run_as_call(Member& me, const Spawn& request) {
  void* data = request.data;
  if (request.copy != nullptr) {
    const auto room = reinterpret_cast<std::uintptr_t>(alloca(request.bytes + request.alignment));
    data = reinterpret_cast<void*>((room + request.alignment - 1) & -request.alignment);
  }
  capture(request, data);
  Task& task = new_child(me, request);
  me.task = &task;
  request.body(data);
  me.task = task.parent;
  if (task.references == 1) return recycle(task);
  attach(task);
  inside([&task] { drop(task); });
}

/// Returns the task with its creator's hold on it.
Task& record(Member& me, const Spawn& request) {
  Task& task = new_child(me, request);
  // A copy function builds objects in place, and they may point into themselves.
  const bool travels = request.copy == nullptr && request.bytes <= sizeof(SmallData) &&
                       request.alignment <= alignof(SmallData);
  void* const shared_data = travels ? nullptr : shared_block(request.bytes, request.alignment);
  void* const data = travels ? task.small_data.bytes.data() : shared_data;
  task.job.body = request.body;
  task.job.shared_data = shared_data;
  task.job.phase = me.phase;
  task.job.must_run = request.copy != nullptr || request.event != nullptr;
  task.steps.store(request.event != nullptr ? 2 : 1, std::memory_order_relaxed);
  task.blockers.store(1, std::memory_order_relaxed);
  if (request.event != nullptr) {
    // The task's own copy of the handle is the first of its variables.
    *request.event = id_of(task);
    if (request.data != nullptr) std::memcpy(request.data, request.event, sizeof(TaskId));
  }
  capture(request, data);
  attach(task);
  ++task.parent->children;
  if (request.dependences.size() != 0) order_after_siblings(task, request.dependences);
  return task;
}

void open_group(Task& task, bool has_own_scope) {
  Group& group = *new_private<Group>();
  group.outer = std::exchange(task.open_group, &group);
  group.reductions = task.job.reductions;
  group.cancel_scope = task.job.cancel_scope;
  if (!has_own_scope) return;
  auto* scope = static_cast<CancelScope*>(shared_zeros(sizeof(CancelScope), alignof(CancelScope)));
  scope->outer = std::exchange(task.job.cancel_scope, scope);
}

}  // namespace

void spawn(Member& me, const Spawn& request) {
  const Task& parent = *me.task;
  const bool detached = request.event != nullptr;
  if (me.may_cancel && !detached && tasks_cancelled(me, parent.job.cancel_scope)) return;
  bool undeferred = !request.may_defer || parent.job.is_final;
  bool may_be_blocked = false;
  if (request.dependences.size() != 0) {
    if (request.dependences.names_all_memory()) {
      await_children(me);
      undeferred = true;
    }
    const std::uint32_t siblings = parent.children;
    may_be_blocked = siblings != 0;
    undeferred |= siblings >= most_children;
    catch_up();
  }
  const bool at_once = undeferred || has_queued_enough(me);
  if (at_once && !may_be_blocked && !detached) return run_as_call(me, request);

  Task& task = record(me, request);
  if (undeferred) await_descendants(me, task.blockers, 1U);
  if (--task.blockers != 0) return;
  at_once ? run_recorded(me, task) : inside([&task] { enqueue(task); });
}

void await_dependences(Member& me, const Dependences& dependences) {
  if (dependences.size() != 0) spawn(me, {.body = [](void*) {}, .dependences = dependences});
}

void await_children(Member& me) { await_descendants(me, me.task->children, 0U); }

void begin_group(Member& me) { open_group(*me.task, me.may_cancel); }

void begin_implied_group(Member& me) {
  open_group(*me.task, me.may_cancel && me.task->job.cancel_scope == nullptr);
}

void end_group(Member& me) {
  Task& task = *me.task;
  Group* const group = task.open_group;
  await_descendants(me, group->open, std::uint64_t{0});
  if (task.job.cancel_scope != group->cancel_scope) std::free(task.job.cancel_scope);
  task.open_group = group->outer;
  task.job.reductions = group->reductions;
  task.job.cancel_scope = group->cancel_scope;
  delete_private(group);
}

void finish_tasks(Member& me) {
  const std::atomic<std::uint32_t>& references = me.implicit_task->references;
  if (references != 1) work_until(me, {me.phase}, references, 1U);
  catch_up();
}

bool may_find_tasks(const Member& me) {
  return has_had_tasks(me.phase) && me.news_searched != task_news();
}

void run_others_tasks(Member& me) {
  do {
    me.news_searched = task_news();
  } while (run_one(me, {me.phase}, me.nodes > 1 ? &idle_hunt : nullptr));
}

}  // namespace edgedsm::openmp
