// GCC's entries for loops, `ordered`, sections, `single` and `scope`.
#include <algorithm>
#include <cstdarg>

#include "openmp/board.hpp"
#include "openmp/counters.hpp"
#include "openmp/progress.hpp"
#include "openmp/reductions.hpp"
#include "openmp/scheduler.hpp"

namespace edgedsm::openmp {
namespace {

using Extents = std::vector<std::uint64_t, PrivateAllocator<std::uint64_t>>;

/// Shared memory that a construct may ask for as it begins.
struct Extras {
  Reductions* reductions = nullptr;
  /// Holds a size, which is replaced with the address of that many zeros.
  void** scratch = nullptr;
};

void provide(Member& me, const Extras& extras) {
  const auto [reductions, scratch] = extras;
  if (scratch != nullptr) {
    leave_block(me, me.scratch);
    me.scratch = &agree_on_block(me, address_of(*scratch), alignof(std::max_align_t));
    *scratch = me.scratch->block;
  }
  if (reductions == nullptr) return;
  begin_implied_group(me);
  Agreed& copies = agree_on_block(me, reductions->bytes_for(me.size), reductions->alignment());
  me.task->open_group->copies = &copies;
  reductions->use(copies.block, me.size, std::exchange(me.task->job.reductions, reductions));
}

template <class Integer>
bool next_bounds(Integer* begin, Integer* end) {
  Member& me = member();
  if (!next_chunk(me)) return false;
  *begin = static_cast<Integer>(me.loop.plan.iterations.value(me.loop.current.begin));
  *end = static_cast<Integer>(me.loop.plan.iterations.value(me.loop.current.end));
  return true;
}

/// `begin` is null if GCC's own code shares the loop out, and only wants the extras.
template <class Integer>
bool start_loop(const Iterations& iterations, Schedule schedule, Order order, Integer chunk,
                Integer* begin, Integer* end, const Extras& extras = {}) {
  Member& me = member();
  provide(me, extras);
  if (begin == nullptr) return true;
  begin_loop(me, {iterations, static_cast<std::uint64_t>(chunk), schedule, order});
  return next_bounds(begin, end);
}

template <class Integer>
void keep_extents(Loop& loop, std::span<const Integer> inner) {
  // A thread is in one team of several at most.
  static constinit thread_local Extents* kept = nullptr;
  if (kept == nullptr) kept = new_private<Extents>();
  kept->assign(inner.begin(), inner.end());
  loop.inner_extents = *kept;
  std::uint64_t all = loop.plan.iterations.count;
  for (const std::uint64_t extent : loop.inner_extents) {
    if (__builtin_mul_overflow(all, std::max<std::uint64_t>(extent, 1), &all))
      fail("a doacross nest has 2^64 iterations or more");
  }
  loop.inner_iterations = all / loop.plan.iterations.count;
}

template <class Integer>
bool start_doacross(unsigned depth, const Integer* extents, Schedule schedule, Integer chunk,
                    Integer* begin, Integer* end, const Extras& extras = {}) {
  Member& me = member();
  provide(me, extras);
  begin_loop(me, {Iterations::up_to(extents[0]), static_cast<std::uint64_t>(chunk), schedule,
                  Order::doacross});
  // GCC leaves the inner extents unset if the loop is empty.
  if (me.size > 1 && extents[0] != 0) keep_extents(me.loop, std::span(extents + 1, depth - 1));
  return next_bounds(begin, end);
}

/// The general entries take `omp_sched_t`'s values, but `auto` stands for a nonmonotonic `runtime`.
Schedule schedule_of(long code) {
  const auto schedule = static_cast<Schedule>(code & ~long{monotonic_bit});
  return schedule == Schedule::automatic ? Schedule::runtime : schedule;
}

template <class Integer>
void post_numbers(const Integer* numbers) {
  Member& me = member();
  std::uint64_t position = *numbers;
  for (const std::uint64_t extent : me.loop.inner_extents)
    position = position * extent + *++numbers;
  post_iteration(me, position);
}

template <class Integer>
void await_numbers(Integer first, std::va_list rest) {
  Member& me = member();
  std::uint64_t position = first;
  for (const std::uint64_t extent : me.loop.inner_extents)
    position = position * extent + va_arg(rest, Integer);
  await_iteration(me, position);
}

/// Sections are numbered from one, and zero says that none is left.
unsigned next_section(Member& me) { return next_chunk(me) ? me.loop.current.end : 0; }

unsigned start_sections(unsigned count, const Extras& extras) {
  Member& me = member();
  provide(me, extras);
  begin_loop(me, {Iterations::up_to(count), 1, Schedule::dynamic, Order::sections});
  return next_section(me);
}

}  // namespace

extern "C" {

#define EDGEDSM_LOOP_NEXT(name)                                                            \
  bool GOMP_loop_##name##_next(long* begin, long* end) { return next_bounds(begin, end); } \
  bool GOMP_loop_ull_##name##_next(Ull* begin, Ull* end) { return next_bounds(begin, end); }

#define EDGEDSM_LOOP(name, schedule, order)                                                        \
  EDGEDSM_LOOP_NEXT(name)                                                                          \
  bool GOMP_loop_##name##_start(long first, long bound, long step, long chunk, long* begin,        \
                                long* end) {                                                       \
    return start_loop(Iterations::of(first, bound, step), Schedule::schedule, Order::order, chunk, \
                      begin, end);                                                                 \
  }                                                                                                \
  bool GOMP_loop_ull_##name##_start(bool up, Ull first, Ull bound, Ull step, Ull chunk,            \
                                    Ull* begin, Ull* end) {                                        \
    return start_loop(Iterations::of(up, first, bound, step), Schedule::schedule, Order::order,    \
                      chunk, begin, end);                                                          \
  }
EDGEDSM_LOOP(static, fixed, none)
EDGEDSM_LOOP(dynamic, dynamic, none)
EDGEDSM_LOOP(guided, guided, none)
EDGEDSM_LOOP(nonmonotonic_dynamic, dynamic, nonmonotonic)
EDGEDSM_LOOP(nonmonotonic_guided, guided, nonmonotonic)
EDGEDSM_LOOP(ordered_static, fixed, ordered)
EDGEDSM_LOOP(ordered_dynamic, dynamic, ordered)
EDGEDSM_LOOP(ordered_guided, guided, ordered)

#define EDGEDSM_RUNTIME_LOOP(name, order)                                                      \
  EDGEDSM_LOOP_NEXT(name)                                                                      \
  bool GOMP_loop_##name##_start(long first, long bound, long step, long* begin, long* end) {   \
    return start_loop(Iterations::of(first, bound, step), Schedule::runtime, Order::order, 0L, \
                      begin, end);                                                             \
  }                                                                                            \
  bool GOMP_loop_ull_##name##_start(bool up, Ull first, Ull bound, Ull step, Ull* begin,       \
                                    Ull* end) {                                                \
    return start_loop(Iterations::of(up, first, bound, step), Schedule::runtime, Order::order, \
                      0ULL, begin, end);                                                       \
  }
EDGEDSM_RUNTIME_LOOP(runtime, none)
EDGEDSM_RUNTIME_LOOP(nonmonotonic_runtime, nonmonotonic)
EDGEDSM_RUNTIME_LOOP(maybe_nonmonotonic_runtime, nonmonotonic)
EDGEDSM_RUNTIME_LOOP(ordered_runtime, ordered)

#define EDGEDSM_GENERAL_LOOP(name, order)                                                          \
  bool GOMP_loop_##name(long first, long bound, long step, long schedule, long chunk, long* begin, \
                        long* end, Reductions* reductions, void** scratch) {                       \
    return start_loop(Iterations::of(first, bound, step), schedule_of(schedule), Order::order,     \
                      chunk, begin, end, {reductions, scratch});                                   \
  }                                                                                                \
  bool GOMP_loop_ull_##name(bool up, Ull first, Ull bound, Ull step, long schedule, Ull chunk,     \
                            Ull* begin, Ull* end, Reductions* reductions, void** scratch) {        \
    return start_loop(Iterations::of(up, first, bound, step), schedule_of(schedule), Order::order, \
                      chunk, begin, end, {reductions, scratch});                                   \
  }
EDGEDSM_GENERAL_LOOP(start, none)
EDGEDSM_GENERAL_LOOP(ordered_start, ordered)

#define EDGEDSM_DOACROSS_LOOP(name, schedule)                                                     \
  bool GOMP_loop_doacross_##name##_start(unsigned depth, long* extents, long chunk, long* begin,  \
                                         long* end) {                                             \
    return start_doacross(depth, extents, Schedule::schedule, chunk, begin, end);                 \
  }                                                                                               \
  bool GOMP_loop_ull_doacross_##name##_start(unsigned depth, Ull* extents, Ull chunk, Ull* begin, \
                                             Ull* end) {                                          \
    return start_doacross(depth, extents, Schedule::schedule, chunk, begin, end);                 \
  }
EDGEDSM_DOACROSS_LOOP(static, fixed)
EDGEDSM_DOACROSS_LOOP(dynamic, dynamic)
EDGEDSM_DOACROSS_LOOP(guided, guided)

bool GOMP_loop_doacross_runtime_start(unsigned depth, long* extents, long* begin, long* end) {
  return start_doacross(depth, extents, Schedule::runtime, 0L, begin, end);
}
bool GOMP_loop_ull_doacross_runtime_start(unsigned depth, Ull* extents, Ull* begin, Ull* end) {
  return start_doacross(depth, extents, Schedule::runtime, 0ULL, begin, end);
}
bool GOMP_loop_doacross_start(unsigned depth, long* extents, long schedule, long chunk, long* begin,
                              long* end, Reductions* reductions, void** scratch) {
  return start_doacross(depth, extents, schedule_of(schedule), chunk, begin, end,
                        {reductions, scratch});
}
bool GOMP_loop_ull_doacross_start(unsigned depth, Ull* extents, long schedule, Ull chunk,
                                  Ull* begin, Ull* end, Reductions* reductions, void** scratch) {
  return start_doacross(depth, extents, schedule_of(schedule), chunk, begin, end,
                        {reductions, scratch});
}

void GOMP_loop_end() { barrier(member()); }
bool GOMP_loop_end_cancel() { return barrier(member()); }
// A loop holds nothing that would have to be given back.
void GOMP_loop_end_nowait() {}

void GOMP_ordered_start() { begin_ordered(member()); }
void GOMP_ordered_end() { end_ordered(member()); }

void GOMP_doacross_post(long* numbers) { post_numbers(numbers); }
void GOMP_doacross_ull_post(Ull* numbers) { post_numbers(numbers); }
void GOMP_doacross_wait(long first, ...) {
  std::va_list rest;
  va_start(rest, first);
  await_numbers(first, rest);
  va_end(rest);
}
void GOMP_doacross_ull_wait(Ull first, ...) {
  std::va_list rest;
  va_start(rest, first);
  await_numbers(first, rest);
  va_end(rest);
}

unsigned GOMP_sections_start(unsigned count) { return start_sections(count, {}); }
unsigned GOMP_sections2_start(unsigned count, Reductions* reductions, void** scratch) {
  return start_sections(count, {reductions, scratch});
}
unsigned GOMP_sections_next() { return next_section(member()); }
void GOMP_sections_end() { barrier(member()); }
bool GOMP_sections_end_cancel() { return barrier(member()); }
void GOMP_sections_end_nowait() {}

bool GOMP_single_start() { return claim_single(member()); }

void* GOMP_single_copy_start() {
  Member& me = member();
  if (me.dissolved || claim_single(me)) return nullptr;
  const std::uint64_t phase = me.phase;
  barrier(me);
  return read_copied(me, phase);
}

void GOMP_single_copy_end(void* data) {
  Member& me = member();
  if (me.size == 1 || me.dissolved) return;
  publish_copied(me, data);
  barrier(me);
}

void GOMP_scope_start(Reductions* reductions) { provide(member(), {reductions}); }

// Thread 0 has combined the copies by now, and the others must not go on before it has.
void GOMP_workshare_task_reduction_unregister(bool cancelled) {
  Member& me = member();
  Agreed* const copies = me.task->open_group->copies;
  end_group(me);
  leave_block(me, copies);
  if (!cancelled) barrier(me);
}

}  // extern "C"

}  // namespace edgedsm::openmp
