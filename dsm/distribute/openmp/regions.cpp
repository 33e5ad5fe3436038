// Parallel regions. All that a thread needs to know of one comes in its start message.
#include <algorithm>

#include "core/regions.hpp"
#include "openmp/board.hpp"
#include "openmp/cancellation.hpp"
#include "openmp/counters.hpp"
#include "openmp/job_claim.hpp"
#include "openmp/progress.hpp"
#include "openmp/queue.hpp"
#include "openmp/reductions.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

using Body = void (*)(void*);

struct Region {
  Body body;
  void* data;
  Icvs icvs;
  Nesting nesting;
  std::uint64_t phase;
  Reductions* reductions;
  /// The loop of a combined construct.
  long first;
  long bound;
  long step;
  long chunk;
  Schedule schedule;
  Order order;
  bool has_loop;
  bool may_cancel;
};
static_assert(sizeof(Region) <= distribute::most_team_argument_bytes);

/// Not on the thread's stack, which is shared.
constinit thread_local Member team_member;

void run_implicit_task(Member& me, const Region& region) {
  me.task->job.reductions = region.reductions;
  if (region.has_loop) {
    begin_loop(me, {Iterations::of(region.first, region.bound, region.step),
                    static_cast<std::uint64_t>(region.chunk), region.schedule, region.order});
  }
  region.body(region.data);
}

void run_as_member(void* start, int number) {
  const Region& region = *static_cast<const Region*>(start);
  Member& me = team_member;
  Task* const task = &new_task({.icvs = region.icvs});
  me = {.number = number,
        .size = region.nesting.active_size,
        .nodes = distribute::team_nodes(),
        .leading_node = node_id(distribute::team_node_of(0)),
        .nesting = region.nesting,
        .phase = region.phase,
        .region = region.phase,
        .may_cancel = region.may_cancel,
        .task = task,
        .implicit_task = task};
  me.nesting.active_number = number;
  set_team_nodes(me.nodes);
  Member* const outer = std::exchange(current_member, &me);
  run_implicit_task(me, region);
  finish_tasks(me);
  leave_block(me, me.scratch);
  // A thread that has left early releases those that wait for it at a barrier within the region.
  if (me.may_cancel && region_cancelled(me)) {
    abandon_order(me);
    barrier(me, true);
  }
  // If all have come to the end, and only some know of a cancellation, that was the barrier of
  // these.
  if (meet_team(me, false)) meet_team(me, false);
  recycle(*task);
  current_member = outer;
}

/// The size that the control variables call for.
int wanted_size(const Member& outer, unsigned asked) {
  const Icvs& own = outer.task->job.icvs;
  if (own.max_active_levels <= (outer.nesting.active_level != 0 ? 1 : 0)) return 1;
  std::int64_t size = std::min<std::int64_t>(asked != 0 ? asked : own.threads, own.thread_limit);
  if (own.dynamic) size = std::min<std::int64_t>(size, edsm_slots());
  if (size > max_workers)
    fail_with("a parallel region asks for {} threads, and the limit is {}", size, max_workers);
  return static_cast<int>(size);
}

// A program that has not allowed for smaller teams may count on each thread number being there.
void say_team_is_cut(int wanted) {
  static constinit std::atomic<bool> said{false};
  if (said.load(std::memory_order_relaxed) || said.exchange(true)) return;
  inside([wanted] {
    say("a parallel region that asks for {} threads gets one, since only one team of several runs "
        "at a time; the program is wrong if it counts on more",
        wanted);
  });
}

/// Fills in the rest of `region`. Returns the size of the team.
int run_region(Region region, unsigned asked) {
  const Member& outer = member();
  const int wanted = wanted_size(outer, asked);
  if (wanted > 1 && outer.nesting.active_level == 0) region.phase = claim_job();
  const int size = region.phase != 0 ? wanted : 1;
  if (size != wanted && !outer.task->job.icvs.dynamic) say_team_is_cut(wanted);
  region.icvs = outer.task->job.icvs;
  region.nesting = outer.nesting;
  if (++region.nesting.level == 0) fail("parallel regions are nested more than 65535 deep");
  if (const PerLevel& threads = environment().threads; region.nesting.level < threads.count)
    region.icvs.threads = threads.values[region.nesting.level];
  if (region.reductions != nullptr) region.reductions->allocate(size, nullptr);
  if (size == 1) {
    // A job of one slot is the baseline with which the times of a larger job's regions are
    // compared.
    const bool is_timed = region.nesting.level == 1 && edsm_slots() == 1;
    const distribute::RegionTime time(
        is_timed ? reinterpret_cast<const void*>(region.body) : nullptr, 0);
    Alone alone(region.nesting, region.icvs);
    run_implicit_task(alone.me, region);
    return 1;
  }
  region.nesting.active_level = region.nesting.level;
  region.nesting.active_size = size;
  region.may_cancel = outer.may_cancel;
  clear_counters(region.phase);
  clear_counters(region.phase + 1);
  distribute::run_team(size, run_as_member, &region, sizeof region,
                       {.region = reinterpret_cast<const void*>(region.body),
                        .stack_bytes = environment().stack_bytes,
                        .ends_with_barrier = true});
  leave_job(team_member.phase);
  return size;
}

void run_loop_region(Body body, void* data, unsigned threads, long first, long bound, long step,
                     long chunk, Schedule schedule, Order order) {
  run_region({body, data, {}, {}, 0, nullptr, first, bound, step, chunk, schedule, order, true},
             threads);
}

}  // namespace

// The flags hold only `proc_bind`, and `edgedsm run` places the threads.
extern "C" {

void GOMP_parallel(Body body, void* data, unsigned threads, unsigned /*flags*/) {
  run_region({body, data}, threads);
}

unsigned GOMP_parallel_reductions(Body body, void* data, unsigned threads, unsigned /*flags*/) {
  return run_region({.body = body, .data = data, .reductions = *static_cast<Reductions**>(data)},
                    threads);
}

void GOMP_parallel_sections(Body body, void* data, unsigned threads, unsigned count,
                            unsigned /*flags*/) {
  run_loop_region(body, data, threads, 0, count, 1, 1, Schedule::dynamic, Order::sections);
}

#define EDGEDSM_PARALLEL_LOOP(name, schedule, order)                                              \
  void GOMP_parallel_loop_##name(Body body, void* data, unsigned threads, long first, long bound, \
                                 long step, long chunk, unsigned /*flags*/) {                     \
    run_loop_region(body, data, threads, first, bound, step, chunk, Schedule::schedule,           \
                    Order::order);                                                                \
  }
EDGEDSM_PARALLEL_LOOP(static, fixed, none)
EDGEDSM_PARALLEL_LOOP(dynamic, dynamic, none)
EDGEDSM_PARALLEL_LOOP(guided, guided, none)
EDGEDSM_PARALLEL_LOOP(nonmonotonic_dynamic, dynamic, nonmonotonic)
EDGEDSM_PARALLEL_LOOP(nonmonotonic_guided, guided, nonmonotonic)

#define EDGEDSM_PARALLEL_RUNTIME_LOOP(name, order)                                                \
  void GOMP_parallel_loop_##name(Body body, void* data, unsigned threads, long first, long bound, \
                                 long step, unsigned /*flags*/) {                                 \
    run_loop_region(body, data, threads, first, bound, step, 0, Schedule::runtime, Order::order); \
  }
EDGEDSM_PARALLEL_RUNTIME_LOOP(runtime, none)
EDGEDSM_PARALLEL_RUNTIME_LOOP(nonmonotonic_runtime, nonmonotonic)
EDGEDSM_PARALLEL_RUNTIME_LOOP(maybe_nonmonotonic_runtime, nonmonotonic)

void GOMP_barrier() { barrier(member()); }
bool GOMP_barrier_cancel() { return barrier(member()); }

}  // extern "C"

}  // namespace edgedsm::openmp
