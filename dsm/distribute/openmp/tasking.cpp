// GCC's entries for tasks, taskgroups and taskloops. Priorities are hints, and are not used.
#include <algorithm>

#include "openmp/completion.hpp"
#include "openmp/reductions.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

using TaskBody = void (*)(void*);
using TaskCopy = void (*)(void*, void*);

/// GCC's values.
namespace task_flag {
constexpr unsigned is_final = 1 << 1;
constexpr unsigned depend = 1 << 3;
constexpr unsigned up = 1 << 8;
constexpr unsigned grainsize = 1 << 9;
constexpr unsigned may_defer = 1 << 10;
constexpr unsigned nogroup = 1 << 11;
constexpr unsigned reduction = 1 << 12;
constexpr unsigned detach = 1 << 13;
constexpr unsigned strict = 1 << 14;
}  // namespace task_flag

Spawn describe(TaskBody body, void* data, TaskCopy copy, long bytes, long alignment, bool may_defer,
               unsigned flags) {
  return {body,
          data,
          copy,
          static_cast<std::size_t>(bytes),
          static_cast<std::size_t>(alignment),
          may_defer,
          (flags & task_flag::is_final) != 0};
}

/// `amount` is the value of `grainsize` or `num_tasks`, or zero.
void spawn_parts(Member& me, Spawn request, const Iterations& all, unsigned flags,
                 std::uint64_t amount) {
  const bool by_grain = (flags & task_flag::grainsize) != 0 && amount != 0;
  const bool exact = by_grain && (flags & task_flag::strict) != 0;
  const std::uint64_t parts =
      exact      ? divide_up(all.count, amount)
      : by_grain ? std::max<std::uint64_t>(all.count / amount, 1)
                 : std::min<std::uint64_t>(amount != 0 ? amount : me.size, all.count);
  for (std::uint64_t part = 0; part < parts; ++part) {
    const Range range = exact ? Range{part * amount, std::min(all.count, (part + 1) * amount)}
                              : even_part(all.count, parts, part);
    const std::array bounds{all.value(range.begin), all.value(range.end)};
    request.bounds = bounds.data();
    spawn(me, request);
  }
}

void run_taskloop(const Spawn& request, const Iterations& all, unsigned flags,
                  std::uint64_t amount) {
  Member& me = member();
  // The two bounds come first among the variables, and this next.
  Reductions* const reductions =
      (flags & task_flag::reduction) != 0 ? static_cast<Reductions**>(request.data)[2] : nullptr;
  if (all.count == 0) {
    if (reductions != nullptr) reductions->skip();
    return;
  }
  const bool grouped = (flags & task_flag::nogroup) == 0;
  if (grouped) begin_group(me);
  if (reductions != nullptr)
    reductions->allocate(me.size, std::exchange(me.task->job.reductions, reductions));
  spawn_parts(me, request, all, flags, amount);
  if (grouped) end_group(me);
}

}  // namespace

extern "C" {

void GOMP_task(TaskBody body, void* data, TaskCopy copy, long bytes, long alignment, bool may_defer,
               unsigned flags, void** depend, int /*priority*/, TaskId* event) {
  Spawn request = describe(body, data, copy, bytes, alignment, may_defer, flags);
  if ((flags & task_flag::depend) != 0) request.dependences = Dependences(depend);
  if ((flags & task_flag::detach) != 0) request.event = event;
  spawn(member(), request);
}

void GOMP_taskloop(TaskBody body, void* data, TaskCopy copy, long bytes, long alignment,
                   unsigned flags, unsigned long amount, int /*priority*/, long first, long bound,
                   long step) {
  const bool may_defer = (flags & task_flag::may_defer) != 0;
  run_taskloop(describe(body, data, copy, bytes, alignment, may_defer, flags),
               Iterations::of(first, bound, step), flags, amount);
}

void GOMP_taskloop_ull(TaskBody body, void* data, TaskCopy copy, long bytes, long alignment,
                       unsigned flags, unsigned long amount, int /*priority*/, Ull first, Ull bound,
                       Ull step) {
  const bool may_defer = (flags & task_flag::may_defer) != 0;
  run_taskloop(describe(body, data, copy, bytes, alignment, may_defer, flags),
               Iterations::of((flags & task_flag::up) != 0, first, bound, step), flags, amount);
}

void GOMP_taskwait() { await_children(member()); }
void GOMP_taskwait_depend(void** depend) { await_dependences(member(), Dependences(depend)); }
void GOMP_taskwait_depend_nowait(void** depend) {
  spawn(member(), {.body = [](void*) {}, .may_defer = true, .dependences = Dependences(depend)});
}
// Every task is tied, so one that started here would keep this one from going on.
void GOMP_taskyield() {}

void GOMP_taskgroup_start() { begin_group(member()); }
void GOMP_taskgroup_end() { end_group(member()); }

void omp_fulfill_event(TaskId event) {
  if (event == TaskId::none || index(node_of(event)) >= messenger().nodes())
    fail("omp_fulfill_event: that is not the event of a detached task");
  inside([event] { fulfil(event); });
}
void omp_fulfill_event_(TaskId event) { omp_fulfill_event(event); }

}  // extern "C"

}  // namespace edgedsm::openmp
